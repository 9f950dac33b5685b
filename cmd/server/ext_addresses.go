package main

// This file gives a server its name when that is not its address: after
// --add-to or --moved-from, and at every later start on the same directory.

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"shardkv/client"
	"shardkv/internal/cli"
	"shardkv/internal/durable/wal"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/server"
)

// stopWait is longer than a process that has just stopped still counts as up.
const stopWait = 5 * time.Second

// checkAddresses refuses --add-to and --moved-from where they make no sense.
func (e *extensions) checkAddresses(flags *cli.Flags, options *server.Options) (err error) {
	switch {
	case flags.Changed("add-to") && e.addTo == "":
		return flags.Misuse("give --add-to the name of a server")
	case e.addTo == "" && e.data.MovedFrom == "":
		return nil
	case options.Controller == "":
		return flags.Misuse("--add-to and --moved-from need a CONTROLLER; under a ring file, change the file and use --replace")
	case e.data.MovedFrom != "" && e.data.Dir == "":
		return flags.Misuse("--moved-from needs --data-dir, with the directory that has moved")
	case e.addTo != "" && options.Group != "":
		return flags.Misuse("--add-to names the group; drop --group and --members")
	case e.addTo != "":
		e.data.AddVia, err = rpc.ParseAddresses(options.Controller)
	}
	return err
}

// takeName sets the name under which the server runs. stored is its directory's identity.
func (e *extensions) takeName(ctx context.Context, options *server.Options, stored wal.Identity) error {
	if e.addTo != "" {
		options.Group = cli.Spelling(e.addTo, stored.Name)
		if address, err := rpc.ParseAddress(options.Group); err == nil {
			options.Group = address
		}
	}
	if options.Controller == "" {
		return nil
	}
	self := cmp.Or(options.Advertise, options.Listen)
	moves := e.data.MovedFrom != "" && stored.Address != self
	if stored.GroupID != 0 && (moves || stored.Address == self) {
		options.Group = cmp.Or(options.Group, stored.Name)
	}
	switch {
	case !moves:
		return nil
	case stored.GroupID == 0:
		return fmt.Errorf("%s is empty, so nothing has moved; copy the stopped server's directory there", e.data.Dir)
	case e.data.MovedFrom != stored.Address:
		return fmt.Errorf("%s ran at %s, not at %s; give --moved-from %[2]s", e.data.Dir, stored.Address, e.data.MovedFrom)
	}
	return checkStopped(ctx, *options, stored.Address)
}

// checkStopped refuses while the controller counts the server's member at address as up.
func checkStopped(ctx context.Context, options server.Options, address string) error {
	c, err := client.Dial(ctx, options.Controller, client.WithNetwork(options.Network))
	if err != nil {
		return fmt.Errorf("--moved-from must ask whether %s has stopped: %w", address, err)
	}
	defer c.Close()
	waiting, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	return rpc.Retry(waiting, rpc.Permanent, func() error {
		status, err := c.Status(ctx)
		if err != nil {
			return err
		}
		for _, s := range status.Servers {
			for _, member := range s.Members {
				isUp := s.State != "down" && (member.Up || len(s.Members) == 1)
				if s.Name == options.Group && member.Address == address && isUp {
					return protocol.Refuse(protocol.Busy, "%s counts as up, and two copies of a server would lose writes; stop it, and copy its directory again", address)
				}
			}
		}
		return nil
	})
}
