package ring

import (
	"context"
	"fmt"

	"shardkv/internal/ext"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
)

// A Shard is one server's place in a ring file. The file stands in for the
// controller. Its one config never changes, so nothing ever moves.
type Shard struct {
	Name        string
	cluster     uint64
	fingerprint uint64
	owners      keyspace.Map[string]
	Config      *protocol.Config // the whole ring
}

// LoadShard finds the server at address in the ring file at path. group is the
// name that the operator gave the server, if any.
func LoadShard(path, address, group string, durable bool) (*Shard, error) {
	file, err := Load(path)
	if err != nil {
		return nil, err
	}
	listed, err := file.ShardAt(address)
	switch {
	case err != nil:
		return nil, err
	case group != "" && group != listed.Name:
		return nil, fmt.Errorf("the ring file puts %s in %s, not in %s; drop --group", address, listed.Name, group)
	case len(listed.Members) > 1 && !durable:
		return nil, fmt.Errorf("%s is a group of %d, whose members need disks; add --data-dir", listed.Name, len(listed.Members))
	}
	shard, config := &Shard{Name: listed.Name, cluster: file.version().Cluster, fingerprint: file.Fingerprint()}, file.Config()
	shard.Config = config
	for _, arc := range config.Shards {
		shard.owners.Set(arc.Span, config.Groups[arc.Group].Name)
	}
	return shard, nil
}

// Assignment returns what a controller would give the server.
func (s *Shard) Assignment() *protocol.Assignment {
	assignment := &protocol.Assignment{Version: protocol.Version{Cluster: s.cluster, Number: s.fingerprint}, Placement: keyspace.ByHash, Joined: true}
	for arc, owner := range s.owners.All() {
		if owner == s.Name {
			assignment.Holdings = append(assignment.Holdings, protocol.Holding{Span: arc, Epoch: 1, Granted: true})
		}
	}
	return assignment
}

// Extension makes host refuse clients that have another ring, name the owner of
// a key that it refuses, and give its own status.
func (s *Shard) Extension(host ext.Host) ext.Extension {
	return ext.Extension{Serve: func(next rpc.Handler) rpc.Handler {
		return func(ctx context.Context, request protocol.Message) (protocol.Message, error) {
			if _, asksStatus := request.(*protocol.QueryStatus); asksStatus {
				return s.status(ctx, host)
			}
			theirs, keys := configAndKeys(request)
			if theirs != 0 && theirs != s.fingerprint {
				return nil, protocol.Refuse(protocol.Invalid, "the rings differ: %s has ring %x, and the client %x; give both the same ring file", host.Addr(), s.fingerprint, theirs)
			}
			reply, err := next(ctx, request)
			if protocol.Refused(err, protocol.NotHeld) {
				for _, key := range keys {
					if owner, _ := s.owners.At(keyspace.ByHash.Place(key)); owner != s.Name {
						return nil, protocol.Refuse(protocol.NotHeld, "%.80q belongs to %s, and this is %s", key, owner, s.Name)
					}
				}
			}
			return reply, err
		}
	}}
}

func configAndKeys(request protocol.Message) (config uint64, keys []string) {
	switch r := request.(type) {
	case *protocol.Read:
		return r.Config, r.Keys
	case *protocol.Write:
		return r.Config, r.Keys
	case *protocol.Count:
		return r.Config, nil
	case *protocol.Scan:
		return r.Config, nil
	case *protocol.Cut:
		return r.Config, nil
	case *protocol.Follow:
		return r.Config, nil
	case protocol.TxnRequest:
		return r.CallerConfig(), nil
	}
	return 0, nil
}

func (s *Shard) status(ctx context.Context, host ext.Host) (protocol.Message, error) {
	if err := host.Log().Confirm(ctx); err != nil {
		return nil, err
	}
	line := host.Report().Status(s.Name, "up")
	return &protocol.Status{Number: s.fingerprint, Servers: []protocol.ServerStatus{line}}, nil
}
