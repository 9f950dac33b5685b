package server

import (
	"context"
	"errors"
	"fmt"

	"shardkv/internal/ext/ring"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
)

// A fixedRing stands in for the controller of a server that has a ring file.
// Its one configuration never changes, so nothing ever moves.
type fixedRing struct {
	*ring.Ring
	fingerprint uint64
	owners      keyspace.Map[string]
}

func loadRing(path string) (*fixedRing, error) {
	file, err := ring.Load(path)
	if err != nil {
		return nil, err
	}
	r, config := &fixedRing{Ring: file, fingerprint: file.Fingerprint()}, file.Config()
	for _, arc := range config.Shards {
		r.owners.Set(arc.Span, config.Groups[arc.Group].Name)
	}
	return r, nil
}

// takePlace names a server with a ring file after the shard that lists its address.
func (s *Server) takePlace(member *replica.Member, options Options) error {
	if s.ring == nil {
		return nil
	}
	shard, err := s.ring.ShardAt(s.address)
	switch {
	case err != nil:
		return err
	case options.Group != "" && options.Group != shard.Name:
		return fmt.Errorf("the ring file puts %s in %s, not in %s; drop --group", s.address, shard.Name, options.Group)
	case len(shard.Members) > 1 && options.Log == nil:
		return fmt.Errorf("%s is a group of %d, whose members need disks; add --data-dir", shard.Name, len(shard.Members))
	}
	s.name = shard.Name
	member.Role, member.Name, member.Ring = "server", s.name, s.ring.fingerprint
	return nil
}

func (r *fixedRing) part(name string) *protocol.Assignment {
	part := &protocol.Assignment{Version: protocol.Version{Number: r.fingerprint}, Placement: keyspace.ByHash, Joined: true}
	for arc, owner := range r.owners.All() {
		if owner == name {
			part.Holdings = append(part.Holdings, protocol.Holding{Span: arc, Epoch: 1, Granted: true})
		}
	}
	return part
}

// handleOnRing adds what a controller would otherwise see to.
func (s *Server) handleOnRing(ctx context.Context, request protocol.Message) (protocol.Message, error) {
	var theirs uint64
	var keys []string
	switch r := request.(type) {
	case *protocol.Read:
		theirs, keys = r.Config, r.Keys
	case *protocol.Write:
		theirs, keys = r.Config, r.Keys
	case *protocol.Count:
		theirs = r.Config
	case *protocol.Scan:
		theirs = r.Config
	case *protocol.QueryStatus:
		return s.ownStatus(ctx)
	}
	if ours := s.ring.fingerprint; theirs != 0 && theirs != ours {
		return nil, protocol.Refuse(protocol.Invalid, "the rings differ: %s has ring %x, and the client %x; give both the same ring file", s.address, ours, theirs)
	}
	reply, err := s.handleWithExtras(ctx, request)
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok && refusal.Code == protocol.NotHeld {
		for _, key := range keys {
			if owner, _ := s.ring.owners.At(keyspace.ByHash.Place(key)); owner != s.name {
				return nil, protocol.Refuse(protocol.NotHeld, "%.80q belongs to %s, and this is %s", key, owner, s.name)
			}
		}
	}
	return reply, err
}

func (s *Server) ownStatus(ctx context.Context) (protocol.Message, error) {
	if err := s.log.Confirm(ctx); err != nil {
		return nil, err
	}
	line := s.report().Status(s.name, "up")
	return &protocol.Status{Number: s.ring.fingerprint, Servers: []protocol.ServerStatus{line}}, nil
}
