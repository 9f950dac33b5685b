package shardcontroller

import (
	"cmp"
	"errors"
	"fmt"

	"shardkv/common"
	"shardkv/internal/ext"
	"shardkv/internal/ext/ring"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
)

// This file lets a cluster choose hash placement, whose policy is in package ring.

const defaultVirtualNodes = 256

func newPolicy(s *state) ext.Policy {
	if s.placement != keyspace.ByHash {
		return nil
	}
	return ring.NewPolicy(int(s.virtualNodes), s.memberNames())
}

// choosePlacement returns the placement that options ask for, as the first term records it.
func choosePlacement(options Options) (protocol.StartTerm, error) {
	switch options.Placement {
	case "", "range":
		if options.VirtualNodes != 0 {
			return protocol.StartTerm{}, errors.New("virtual nodes need hash placement")
		}
		return protocol.StartTerm{}, nil
	case "hash":
		if options.VirtualNodes < 0 || options.VirtualNodes >= common.MaxShards {
			return protocol.StartTerm{}, fmt.Errorf("the number of virtual nodes must be from 1 to %d", common.MaxShards-1)
		}
		return protocol.StartTerm{Placement: keyspace.ByHash, VirtualNodes: uint64(cmp.Or(options.VirtualNodes, defaultVirtualNodes))}, nil
	}
	return protocol.StartTerm{}, fmt.Errorf("%.40q is no placement; choose range or hash", options.Placement)
}

// checkPlacement refuses options that contradict an existing cluster.
func (s *state) checkPlacement(options Options) error {
	if len(s.terms) == 0 {
		return nil
	}
	if options.Placement != "" && options.Placement != s.placement.String() {
		return fmt.Errorf("this cluster was created with %s placement, which cannot change; drop --placement", s.placement)
	}
	if options.VirtualNodes != 0 && options.VirtualNodes != int(s.virtualNodes) {
		return fmt.Errorf("this cluster was created with %d virtual nodes, which cannot change; drop --virtual-nodes", s.virtualNodes)
	}
	return nil
}

// comparePlacement returns an Opener of the same log, whose members refuse to form
// a group if their placements differ.
func (c *Controller) comparePlacement(open replica.Opener, options Options) replica.Opener {
	return func(member replica.Member) (replica.Log, error) {
		member.Settings = func() (string, bool) {
			return read(c.state, c.describePlacement), options.Placement != ""
		}
		return open(member)
	}
}

// describePlacement gives the cluster's placement as flags, or else the one that this
// member would create it with. Members compare this text, so it must not change.
func (c *Controller) describePlacement(s *state) string {
	placement, virtualNodes := s.placement, s.virtualNodes
	if len(s.terms) == 0 {
		placement, virtualNodes = c.firstTerm.Placement, c.firstTerm.VirtualNodes
	}
	if placement != keyspace.ByHash {
		return "--placement range"
	}
	return fmt.Sprintf("--placement hash --virtual-nodes %d", virtualNodes)
}
