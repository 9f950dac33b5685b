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
