package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"shardkv/internal/durable/storage"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// DataDir defines --data-dir. An empty one, as from an unset shell variable,
// must not quietly mean memory.
func (f *Flags) DataDir(target *string, usage string) {
	f.Func("data-dir", usage, func(text string) error {
		if *target = text; text == "" {
			return errors.New("name a directory")
		}
		return nil
	})
}

// Group defines --group.
func (f *Flags) Group(target *string) {
	f.Func("group", "the `NAME` of this server's group", func(text string) error {
		if *target = text; text == "controller" {
			return errors.New("that is the name of the controller's group; choose another")
		}
		// Commands take a group's name or a server's port, so a name must not look like a port.
		if !protocol.IsGroupName(text) || unicode.IsDigit(rune(text[0])) {
			return errors.New("a name is 1 to 64 letters, digits and -_. and starts with a letter")
		}
		return nil
	})
}

// Storage defines --data-dir, --members and --replace. After Parse, call CheckStorage.
func (f *Flags) Storage(options *storage.Options) {
	f.DataDir(&options.Dir, "keep everything in `DIR`, and carry on from it after a restart")
	f.Func("members", "the addresses `A,B,C` of the group's 1, 3 or 5 members, this one's too", func(text string) (err error) {
		if options.Members, err = rpc.ParseAddresses(text); err != nil {
			return err
		}
		return checkMembers(options.Members)
	})
	f.Func("replace", "start as a new, empty member in place of the dead one at `ADDR`", func(text string) (err error) {
		options.Replace, err = rpc.ParseAddress(text)
		return err
	})
}

// IsGroupSize reports whether a group may have n members. An even number would
// survive no more failures than one member fewer.
func IsGroupSize(n int) bool { return n == 1 || n == 3 || n == 5 }

func checkMembers(members []string) error {
	if !IsGroupSize(len(members)) {
		return fmt.Errorf("a group has 1, 3 or 5 members, not %d", len(members))
	}
	for i, member := range members {
		switch {
		case slices.Contains(members[:i], member):
			return fmt.Errorf("%s is listed twice", member)
		case picksFreePort(member):
			return errFreePort
		case rpc.IsWildcard(member):
			return fmt.Errorf("others cannot dial %s", member)
		}
	}
	return nil
}

var errFreePort = errors.New("a member of a group needs a fixed port, not 0")

func picksFreePort(addr string) bool { return strings.HasSuffix(addr, ":0") }

// CheckStorage refuses flags that make no sense together, or for a program that
// listens on listen. advertise may be empty.
func (f *Flags) CheckStorage(options storage.Options, listen, advertise string) error {
	self := cmp.Or(advertise, listen)
	switch {
	case options.Replace != "" && len(options.Members) < 3:
		return f.Misuse("--replace needs --members, with the 3 or 5 members that the group will have")
	case len(options.Members) == 0:
		return nil
	case options.Dir == "":
		return f.Misuse("--members needs --data-dir, since a member must remember its votes")
	case picksFreePort(listen):
		return f.Misuse(errFreePort.Error())
	case !slices.Contains(options.Members, self):
		return f.Misuse(fmt.Sprintf("--members must list this member, %s; if others dial another address, give it with --advertise", self))
	case options.Replace != self && slices.Contains(options.Members, options.Replace):
		return f.Misuse(fmt.Sprintf("--members lists the new membership, so leave out %s, which is being replaced", options.Replace))
	}
	return nil
}
