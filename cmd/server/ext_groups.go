package main

// This file checks how a server finds its group: from flags, or from a ring file.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shardkv/internal/cli"
	"shardkv/internal/durable/storage"
	"shardkv/internal/ext/ring"
	"shardkv/server"
)

// checkGroup refuses flags for a group that make no sense together.
func checkGroup(flags *cli.Flags, options server.Options, data storage.Options) error {
	if err := data.CheckGroup(options.Group != "", options.Controller != "", storage.FlagNames); err != nil {
		return flags.Misuse(err.Error())
	}
	return flags.CheckStorage(data, options.Listen, options.Advertise)
}

// placeOnRing takes the members of the server's group from the ring file. It
// runs before the data directory is opened, so that a mistake creates none.
func placeOnRing(flags *cli.Flags, options *server.Options, data *storage.Options) error {
	if options.Controller != "" {
		return flags.Misuse("give --ring or a CONTROLLER, not both")
	}
	ring, err := ring.Load(options.Ring)
	if err != nil {
		return err
	}
	spellAsInRing(ring, options, data)
	self := cmp.Or(options.Advertise, options.Listen)
	shard, err := ring.ShardAt(self)
	if err != nil {
		return err
	}
	_, err = ring.ShardAt(data.Replace)
	listsReplaced := err == nil
	switch {
	case options.Group != "" && options.Group != shard.Name:
		return flags.Misuse(fmt.Sprintf("the ring file puts %s in %s, not in %s; drop --group", self, shard.Name, options.Group))
	case data.Members != nil && !slices.Equal(slices.Sorted(slices.Values(data.Members)), shard.Members):
		return flags.Misuse(fmt.Sprintf("the ring file gives %s the members %s; drop --members", shard.Name, strings.Join(shard.Members, ",")))
	case data.Replace != "" && len(shard.Members) == 1:
		return flags.Misuse(fmt.Sprintf("%s has no other member to copy from; drop --replace", shard.Name))
	case data.Replace != self && listsReplaced:
		return flags.Misuse(fmt.Sprintf("the ring file still lists %s, which is being replaced; put %s in its place", data.Replace, self))
	case data.Dir == "" && len(shard.Members) > 1:
		return flags.Misuse(fmt.Sprintf("%s is a group of %d, whose members must remember their votes; add --data-dir", shard.Name, len(shard.Members)))
	case data.Dir == "":
		return nil
	}
	data.Members = shard.Members
	return flags.CheckStorage(*data, options.Listen, options.Advertise)
}

// spellAsInRing gives each address on the command line the spelling that it has in the file.
func spellAsInRing(file *ring.File, options *server.Options, data *storage.Options) {
	var listed []string
	for _, shard := range file.Shards {
		listed = append(listed, shard.Members...)
	}
	self := cmp.Or(options.Advertise, options.Listen)
	if spelled := cli.Spelling(self, listed...); spelled != self {
		options.Advertise = spelled
	}
	for i, member := range data.Members {
		data.Members[i] = cli.Spelling(member, listed...)
	}
	data.Replace = cli.Spelling(data.Replace, listed...)
}
