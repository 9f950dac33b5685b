package cli

// This file has the flags of data directories and of replicated groups.

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"unicode"

	"shardkv/internal/durable/storage"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// DataDir defines --data-dir.
func (f *Flags) DataDir(target *string, usage string) {
	f.path(target, "data-dir", usage, "directory")
}

// Group defines --group.
func (f *Flags) Group(target *string) {
	f.Func("group", "the `NAME` of this server's group", func(text string) error {
		if text == "controller" {
			return errors.New("that is the name of the controller's group; choose another")
		}
		// Commands take a group's name or a server's port, so a name must not look like a port.
		if !protocol.IsGroupName(text) || unicode.IsDigit(rune(text[0])) {
			return errors.New("a name is 1 to 64 letters, digits and -_. and starts with a letter")
		}
		*target = text
		return nil
	})
}

// Storage defines --data-dir, --members and --replace. After Parse, call CheckStorage.
func (f *Flags) Storage(options *storage.Options) {
	f.DataDir(&options.Dir, "keep everything in `DIR`, and carry on from it after a restart")
	f.Func("members", "the addresses `A,B,C` of the group's 1, 3 or 5 members, this one's too", func(text string) (err error) {
		options.Members, err = storage.ParseMembers(strings.Split(text, ","))
		return err
	})
	f.Func("replace", "start as a new, empty member in place of the dead one at `ADDR`", func(text string) (err error) {
		options.Replace, err = rpc.ParseAddress(text)
		return err
	})
}

// Store defines --store.
func (f *Flags) Store(target *string) {
	f.Func("store", "keep a new directory's keys in this `STORE`: memory (the default), or disk for more than memory holds", func(text string) error {
		if text != storage.InMemory && text != storage.OnDisk {
			return errors.New("choose memory or disk")
		}
		*target = text
		return nil
	})
}

// MatchMembers gives this member one spelling in --members, --replace and its own
// address, since members compare addresses as text. It may set advertise.
func MatchMembers(options *storage.Options, listen string, advertise *string) {
	self := cmp.Or(*advertise, listen)
	if listed := options.MatchSpellings(nil, self); listed != self {
		*advertise = listed
	}
}

// Spelling returns address as it is spelled in known, or unchanged if it is not there.
func Spelling(address string, known ...string) string {
	return rpc.FindAddress(context.Background(), nil, address, known)
}

// CheckStorage refuses flags that make no sense together, or for a program that
// listens on listen. advertise may be empty.
func (f *Flags) CheckStorage(options storage.Options, listen, advertise string) error {
	if err := options.Check(listen, advertise, storage.FlagNames); err != nil {
		return f.Misuse(err.Error())
	}
	return nil
}
