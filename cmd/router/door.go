package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"

	"shardkv/internal/cli"
	"shardkv/internal/gateway/router"
	"shardkv/internal/rpc"
	"shardkv/internal/security/token"
)

// A door is the flags that say how callers get in.
type door struct {
	security                     *cli.Security
	tokenFile, certFile, keyFile string
}

func defineDoor(flags *cli.Flags) *door {
	d := &door{}
	flags.File(&d.tokenFile, "token-file", "ask callers for the token in `FILE`, as a bearer token or a Redis password")
	flags.File(&d.certFile, "tls-cert", "serve TLS on both ports, with the PEM certificate in `FILE`")
	flags.File(&d.keyFile, "tls-key", "the `FILE` with that certificate's key")
	d.security = flags.Security()
	return d
}

// guard gives o its token and its TLS, and refuses a door that would stand open.
func (d *door) guard(o *router.Options) (err error) {
	if (d.certFile == "") != (d.keyFile == "") {
		return cli.UsageError("give --tls-cert and --tls-key together")
	}
	if o.TLS, err = d.tlsFor(o.Listen); err != nil {
		return err
	}
	if o.Resp != "" {
		if o.RespTLS, err = d.tlsFor(o.Resp); err != nil {
			return err
		}
	}
	if d.tokenFile != "" {
		o.Token, err = token.Load(d.tokenFile)
	}
	return err
}

// tlsFor returns nil for a port that stays plain.
func (d *door) tlsFor(listen string) (*tls.Config, error) {
	exposed := !rpc.IsLoopback(listen) && !d.security.Insecure
	switch {
	case exposed && (d.tokenFile == "" || d.certFile == "" && d.security.CertsDir == ""):
		return nil, cli.UsageError(fmt.Sprintf("listening on %s would let other machines read and change everything; "+
			"give --token-file FILE and TLS (--certs-dir DIR, or --tls-cert and --tls-key), or --insecure if you trust the whole network", listen))
	case d.certFile != "":
		pair, err := tls.LoadX509KeyPair(d.certFile, d.keyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use --tls-cert and --tls-key (%w); name a PEM certificate and its key", err)
		}
		return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}, nil
	case exposed:
		config, err := d.security.FrontDoorTLS()
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s has no node's certificate with which to serve %s; copy one there, or give --tls-cert and --tls-key", d.security.CertsDir, listen)
		}
		return config, err
	}
	return nil, nil
}
