package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"shardkv/internal/rpc"
	kvnet "shardkv/net"
)

// The programs' flags and the public package durable both keep the rules in
// this file.

// Names are what a user calls the settings. An error names a flag to someone
// who typed flags, and a field to someone who wrote Go.
type Names struct {
	Dir, Members, Replace, Advertise, Group string
	Cluster                                 string // the settings that put a server in a cluster
}

// FlagNames are the names on the programs' command lines.
var FlagNames = Names{
	Dir: "--data-dir", Members: "--members", Replace: "--replace", Advertise: "--advertise", Group: "--group",
	Cluster: "a CONTROLLER or --ring",
}

var errFreePort = errors.New("a member of a group needs a fixed port, not 0")

// IsGroupSize reports whether a group may have n members. An even number would
// survive no more failures than one member fewer.
func IsGroupSize(n int) bool { return n == 1 || n == 3 || n == 5 }

// ParseMembers returns a group's addresses as HOST:PORT. Members compare their
// lists as text, so each address must have one spelling.
func ParseMembers(texts []string) ([]string, error) {
	members := make([]string, len(texts))
	for i, text := range texts {
		member, err := rpc.ParseAddress(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		members[i] = member
	}
	if !IsGroupSize(len(members)) {
		return nil, fmt.Errorf("a group has 1, 3 or 5 members, not %d", len(members))
	}
	for i, member := range members {
		switch {
		case slices.Contains(members[:i], member):
			return nil, fmt.Errorf("%s is listed twice", member)
		case picksFreePort(member):
			return nil, errFreePort
		case rpc.IsWildcard(member):
			return nil, fmt.Errorf("others cannot dial %s", member)
		}
	}
	return members, nil
}

// MatchSpellings gives the member at self one spelling in Members and in Replace,
// since members compare addresses as text. It returns the member's address as listed.
func (o *Options) MatchSpellings(network kvnet.Network, self string) (listed string) {
	spell := func(address string, known ...string) string {
		return rpc.FindAddress(context.Background(), network, address, known)
	}
	if rpc.IsLoopback(self) && !slices.Contains(o.Members, self) {
		// The whole group is on this machine, so its members go by their IP address.
		host, _, _ := net.SplitHostPort(self)
		for i, member := range o.Members {
			_, port, _ := net.SplitHostPort(member)
			if byIP := net.JoinHostPort(host, port); spell(member, byIP) == byIP {
				o.Members[i] = byIP
			}
		}
	}
	o.Replace = spell(o.Replace, o.Members...)
	return spell(self, o.Members...)
}

// Check refuses options that make no sense together, or for a member that
// listens on listen. Every address must have been parsed, and advertise may be empty.
func (o Options) Check(listen, advertise string, names Names) error {
	self := cmp.Or(advertise, listen)
	switch {
	case len(o.AddVia) > 0:
		return o.checkAdding(listen, self)
	case o.Replace != "" && len(o.Members) < 3:
		return fmt.Errorf("%s needs %s, with the 3 or 5 members that the group will have", names.Replace, names.Members)
	case len(o.Members) == 0:
		return nil
	case o.Dir == "":
		return fmt.Errorf("%s needs %s, since a member must remember its votes", names.Members, names.Dir)
	case picksFreePort(listen):
		return errFreePort
	case !slices.Contains(o.Members, self) && !slices.Contains(o.Members, o.MovedFrom):
		return fmt.Errorf("%s must list this member, %s; if others dial another address, give it with %s", names.Members, self, names.Advertise)
	case o.Replace != self && slices.Contains(o.Members, o.Replace):
		return fmt.Errorf("%s lists the new membership, so leave out %s, which is being replaced", names.Members, o.Replace)
	}
	return nil
}

// checkAdding is Check for a member with --add-to, which only the programs have.
func (o Options) checkAdding(listen, self string) error {
	switch {
	case len(o.Members) > 0:
		return errors.New("--add-to finds the members by itself; drop --members")
	case o.Dir == "":
		return errors.New("--add-to needs --data-dir, since a member must remember its votes")
	case picksFreePort(listen):
		return errFreePort
	case rpc.IsWildcard(self):
		return fmt.Errorf("others cannot dial %s; name the address that they should use with --advertise", self)
	}
	return nil
}

// CheckGroup adds the rules for a server: its members share a name, under which
// they join a cluster.
func (o Options) CheckGroup(named, inCluster bool, names Names) error {
	switch {
	case !named && len(o.Members) > 0:
		return fmt.Errorf("%s needs %s, the name that the members share", names.Members, names.Group)
	case named && len(o.Members) == 0:
		return fmt.Errorf("%s needs %s, with every member's address", names.Group, names.Members)
	case named && !inCluster:
		return fmt.Errorf("a group needs %s", names.Cluster)
	}
	return nil
}

func picksFreePort(address string) bool { return strings.HasSuffix(address, ":0") }
