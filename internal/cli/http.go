package cli

import "shardkv/internal/rpc"

// Listen defines a flag whose value is a PORT or a HOST:PORT to listen on.
func (f *Flags) Listen(target *string, name, usage string) {
	f.Func(name, usage, func(text string) (err error) {
		*target, err = rpc.ParseAddress(text)
		return err
	})
}

// HTTP defines a member's --http.
func (f *Flags) HTTP(target *string) {
	f.Listen(target, "http", "serve /metrics and /healthz on `PORT`, or on HOST:PORT")
}
