package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"

	"shardkv/internal/cli"
	"shardkv/internal/gateway/router"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
	"shardkv/internal/security/token"
)

// accessFlags are the flags that say who may call the router, and how.
type accessFlags struct {
	security                     *cli.Security
	tokenFile, certFile, keyFile string
	public                       *mtls.Public // of --tls-cert, once loaded
}

func defineAccessFlags(flags *cli.Flags) *accessFlags {
	a := &accessFlags{}
	flags.File(&a.tokenFile, "token-file", "ask callers for a token in `FILE`, as a bearer token or a Redis password")
	flags.File(&a.certFile, "tls-cert", "serve TLS on both ports, with the PEM certificate in `FILE`")
	flags.File(&a.keyFile, "tls-key", "the `FILE` with that certificate's key")
	a.security = flags.Security()
	return a
}

// apply gives o its token and its TLS. It refuses a port that other machines
// could use without either.
func (a *accessFlags) apply(o *router.Options) (err error) {
	if (a.certFile == "") != (a.keyFile == "") {
		return cli.UsageError("give --tls-cert and --tls-key together")
	}
	if o.TLS, err = a.tlsFor(o.Listen); err != nil {
		return err
	}
	if o.Resp != "" {
		if o.RespTLS, err = a.tlsFor(o.Resp); err != nil {
			return err
		}
	}
	if a.public != nil {
		o.Credentials = append(o.Credentials, a.public)
	}
	if a.tokenFile != "" {
		if o.Token, err = token.Load(a.tokenFile); err != nil {
			return err
		}
		o.Credentials = append(o.Credentials, o.Token)
	}
	return nil
}

// tlsFor returns nil for a port that stays plain.
func (a *accessFlags) tlsFor(listen string) (*tls.Config, error) {
	exposed := !rpc.IsLoopback(listen) && !a.security.Insecure
	switch {
	case exposed && (a.tokenFile == "" || a.certFile == "" && a.security.CertsDir == ""):
		return nil, cli.UsageError(fmt.Sprintf("listening on %s would let other machines read and change everything; "+
			"give --token-file FILE and TLS (--certs-dir DIR, or --tls-cert and --tls-key), or --insecure if you trust the whole network", listen))
	case a.public != nil:
		return a.public.Showing(), nil
	case a.certFile != "":
		public, err := mtls.LoadPublic(a.certFile, a.keyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use --tls-cert and --tls-key (%w); name a PEM certificate and its key", err)
		}
		a.public = public
		return public.Showing(), nil
	case exposed:
		config, err := a.security.ListenerTLS()
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s has no node's certificate with which to serve %s; copy one there, or give --tls-cert and --tls-key", a.security.CertsDir, listen)
		}
		return config, err
	}
	return nil, nil
}
