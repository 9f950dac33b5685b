package cli

import (
	"strings"

	"shardkv/internal/rpc"
)

// Address returns operand i as HOST:PORT. The name is the usage line's.
func (f *Flags) Address(i int, name string) (string, error) {
	if i >= f.NArg() {
		return "", f.Misuse(name + " is missing")
	}
	addr, err := rpc.ParseAddress(f.Arg(i))
	if err != nil {
		return "", UsageError(err.Error())
	}
	return addr, nil
}

// Controller returns operand i as a comma-separated list of HOST:PORT.
func (f *Flags) Controller(i int) (string, error) {
	if i >= f.NArg() {
		return "", f.Misuse("CONTROLLER is missing")
	}
	addrs, err := rpc.ParseAddresses(f.Arg(i))
	if err != nil {
		return "", UsageError(err.Error())
	}
	return strings.Join(addrs, ","), nil
}

// Advertise defines --advertise.
func (f *Flags) Advertise(target *string) {
	const usage = "the `HOST:PORT` that others should dial, if not the one listened on"
	f.Func("advertise", usage, func(text string) (err error) {
		*target, err = rpc.ParseAddress(text)
		return err
	})
}
