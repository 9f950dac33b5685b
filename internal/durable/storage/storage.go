// Package storage turns a program's --data-dir into the log of its server or
// controller.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"shardkv/internal/durable/raftlog"
	"shardkv/internal/durable/wal"
	"shardkv/internal/replica"
)

// Options say where a member keeps its data, and with whom. The zero Options
// keep it in memory.
type Options struct {
	Dir     string
	Members []string // of its group, itself too; none for a lone member
	Replace string   // the dead member whose place it takes

	// AddVia and MovedFrom are as in raftlog.Options.
	AddVia    []string
	MovedFrom string
	// Opened, unless it is nil, is told whose the directory is, before the log is opened.
	Opened func(wal.Identity)

	// Store is where a server keeps its rows. If it is empty, that is the directory's
	// own choice, or memory for a new one.
	Store string
	// OpenStore opens the disk store. It is a function so that only the programs that need it link Pebble.
	OpenStore func(dir string) (DiskStore, error)
}

// The values of Options.Store.
const (
	InMemory = "memory"
	OnDisk   = "disk"
)

// A DiskStore is a raftlog.Store that is open.
type DiskStore interface {
	raftlog.Store
	Close() error
}

// Open locks the directory. Call release once the log's user has closed.
// onFailure hears, at any time, that this member can never take part.
func Open(options Options, onFailure func(error)) (log replica.Opener, release func() error, err error) {
	directory, err := wal.Open(options.Dir)
	if err != nil {
		return nil, nil, err
	}
	logOptions := raftlog.Options{Disk: directory, Members: options.Members, Replace: options.Replace, OnFailure: onFailure}
	logOptions.AddVia, logOptions.MovedFrom = options.AddVia, options.MovedFrom
	if options.Opened != nil {
		options.Opened(directory.Identity())
	}
	rows, err := options.openStore(directory)
	if err != nil {
		return nil, nil, errors.Join(err, directory.Close())
	}
	if rows == nil {
		return options.opener(logOptions), directory.Close, nil
	}
	logOptions.Store = rows
	return options.opener(logOptions), func() error { return errors.Join(rows.Close(), directory.Close()) }, nil
}

// opener also tells the member about its disk.
func (o Options) opener(logOptions raftlog.Options) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		if member.OnDisk != nil {
			member.OnDisk(replica.Disk{Space: watchSpace(o.Dir), HasStore: logOptions.Store != nil})
		}
		return raftlog.Opener(logOptions)(member)
	}
}

// openStore returns nil for the memory store.
func (o Options) openStore(directory *wal.Directory) (DiskStore, error) {
	const advice = "leave --store out; to change it, start a server with a new directory, and move the keys there"
	switch onDisk := directory.HasStore(); {
	case !onDisk && o.Store != OnDisk:
		return nil, nil
	case !onDisk && !directory.IsNew():
		return nil, fmt.Errorf("data directory %s uses the memory store; %s", o.Dir, advice)
	case o.Store == InMemory:
		return nil, fmt.Errorf("data directory %s uses the disk store; %s", o.Dir, advice)
	case o.OpenStore == nil:
		return nil, fmt.Errorf("data directory %s belongs to a server with --store disk; start it with the server program", o.Dir)
	}
	if err := directory.RaiseFormat(wal.StoreFormat); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", o.Dir, err)
	}
	rows, err := o.OpenStore(filepath.Join(o.Dir, wal.StoreName))
	if err != nil {
		return nil, fmt.Errorf("the disk store in %s cannot be opened: %w; if it is damaged, restore a backup, or replace this member", o.Dir, err)
	}
	return rows, nil
}

// Log returns an Opener that locks the directory each time that it is called, until
// the log that it returns is closed. So a member can be started again with it.
func Log(options Options, onFailure func(error)) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		opener, unlock, err := Open(options, onFailure)
		if err != nil {
			return nil, err
		}
		log, err := opener(member)
		if err != nil {
			return nil, errors.Join(err, unlock())
		}
		return lockedLog{Log: log, unlock: unlock}, nil
	}
}

// A lockedLog holds its directory's lock until it is closed.
type lockedLog struct {
	replica.Log
	unlock func() error
}

func (l lockedLog) Close() {
	l.Log.Close()
	// Every acknowledged write has been synced, so an error here loses nothing.
	_ = l.unlock()
}

// Run runs a program of one member, whose log is nil if it has no directory. If
// the member can never take part, Run cancels the program and returns why.
func Run(ctx context.Context, options Options, program func(context.Context, replica.Opener) error) error {
	if options.Dir == "" {
		return program(ctx, nil)
	}
	ctx, fail := WithFailure(ctx)
	defer fail(nil)
	log, release, err := Open(options, fail)
	if err != nil {
		return err
	}
	err = program(ctx, log)
	return cmp.Or(Failure(ctx), err, release())
}

// A failure is a cause of cancellation that is not a request to stop.
type failure struct{ reason error }

func (f failure) Error() string { return "a member failed" }

// WithFailure returns a context that fail cancels; with nil, for no failure.
func WithFailure(parent context.Context) (ctx context.Context, fail func(reason error)) {
	ctx, cancel := context.WithCancelCause(parent)
	return ctx, func(reason error) { cancel(failure{reason}) }
}

// Failure returns the reason that ended ctx, or nil if no member has failed.
func Failure(ctx context.Context) error {
	cause, _ := errors.AsType[failure](context.Cause(ctx))
	return cause.reason
}
