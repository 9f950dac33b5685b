package main

import (
	"fmt"
	"strings"
	"time"

	"shardkv/internal/cli"
	"shardkv/internal/cli/console"
	"shardkv/internal/rpc"
	"shardkv/internal/security/mtls"
)

const aboutCerts = `
Make the files for --certs-dir in DIR: a CA, a certificate for servers and
controllers, one for clients and routers, and one that is limited to data. Give
every HOST, a name or an IP address, at which a server or a controller will be
dialled. 127.0.0.1, ::1 and localhost are always included.

Run it again on the same DIR to add hosts or to renew. The CA and the keys are
kept, and the certificates that are in use stay valid until they expire.
Running programs take up new files without a restart.`

const whereToCopy = `
Copy to each server and controller:  ca.crt node.crt node.key
Copy to each client and router:      ca.crt client.crt client.key
Or, to allow no cluster commands:    ca.crt data.crt data.key
Leave ca.key here, and keep it secret: only kvctl certs needs it.
Then start each program with --certs-dir and the directory of its copy.`

func certs(out *console.Console, args []string) error {
	flags := cli.NewFlags("kvctl certs", "[FLAGS] DIR [HOST...]")
	flags.About = aboutCerts
	validity := mtls.DefaultValidity
	flags.PositiveDuration(&validity, "valid-for", "let the certificates expire after this `TIME`, such as 2160h (default 5 years)")
	if err := flags.Parse(out, args); err != nil {
		return err
	}
	dir := flags.Arg(0)
	if dir == "" {
		return flags.Misuse("DIR is missing")
	}
	hosts, err := parseHosts(flags.Args()[1:])
	if err != nil {
		return cli.UsageError(err.Error())
	}
	issued, err := mtls.Issue(dir, hosts, time.Now().Add(validity))
	if err != nil {
		return fmt.Errorf("cannot make the certificates: %w", err)
	}
	if issued.NewCA {
		out.Line("Made a CA and two certificates in " + dir)
	} else {
		out.Line("Kept the CA in " + dir + ", and renewed its two certificates; a program reads them when it starts")
		out.Line("A running program also reads them, within a few seconds")
	}
	out.Line("Also made data.crt, a client's certificate that is limited to data")
	out.Line("Hosts: " + strings.Join(issued.Hosts, " "))
	out.Line("Valid until: " + issued.Expires.UTC().Format(time.RFC3339))
	out.Lines(whereToCopy)
	return nil
}

// parseHosts also takes a list as --members has it.
func parseHosts(args []string) (hosts []string, err error) {
	for _, arg := range args {
		for text := range strings.SplitSeq(arg, ",") {
			host, err := rpc.ParseHost(strings.TrimSpace(text))
			if err != nil {
				return nil, err
			}
			hosts = append(hosts, host)
		}
	}
	return hosts, nil
}
