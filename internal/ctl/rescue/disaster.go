package rescue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"shardkv/client"
	"shardkv/internal/ctl/bulk"
	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
	"shardkv/internal/rpc"
	"shardkv/internal/sim/simnet"
	"shardkv/net"
)

// This file puts the keys of surviving directories into a cluster. That may be their
// own cluster, which has gone on serving. So it never overwrites a key.

const (
	concurrentWrites = 128
	mostKeysNamed    = 20
)

// A Target is the cluster that takes the keys.
type Target struct {
	Client     *client.ShardKvClient
	Controller string // empty under a ring file
	Network    net.Network
}

// A Report says what FromDirs has done.
type Report struct {
	Copied  int
	Kept    int      // keys that the cluster had already
	Caveats []string // what may be missing, in sentences
}

// FromDirs copies the keys in the directories of stopped servers. Of several members
// of one group, it takes the one whose log goes furthest.
func FromDirs(ctx context.Context, paths []string, openStore OpenStore, target Target) (Report, error) {
	network := simnet.New()
	defer network.Close()
	var survivors []*survivor
	for i, path := range paths {
		s, host := &survivor{path: path}, fmt.Sprint("directory", i)
		defer s.close()
		if err := s.open(ctx, openStore, network.Host(host), host+":1"); err != nil {
			return Report{}, err
		}
		survivors = append(survivors, s)
		if s.config.Version.Cluster != survivors[0].config.Version.Cluster || s.config.Placement != survivors[0].config.Placement {
			return Report{}, fmt.Errorf("%s and %s belong to different clusters; rescue them one at a time", paths[0], path)
		}
	}
	survivors = furthestOfEachGroup(survivors)
	placement := survivors[0].config.Placement
	losses, isOwnCluster, err := target.losses(ctx, survivors[0].config.Version.Cluster)
	if err != nil {
		return Report{}, err
	}

	d := &disaster{rescuer: rescuer{pool: rpc.NewPool(network.Host("rescue"))}, cluster: target.Client, doubtful: map[string]bool{}}
	defer d.pool.Close()
	var lost []keyspace.Span
	for _, s := range survivors {
		from := source{members: []string{s.server.Addr()}, config: s.config.Version.Number}
		if name := s.identity.Name; isOwnCluster {
			if len(losses[name]) == 0 {
				return Report{}, fmt.Errorf("the cluster lists no loss of %s; if most of its members are gone for good, stop the others and run: leave %[1]s --force", name)
			}
			// Its other spans live on elsewhere, and their deleted keys must stay deleted.
			from.unwanted = keyspace.SetOf(without([]keyspace.Span{{}}, losses[name]))
			lost = append(lost, losses[name]...)
		}
		d.sources = append(d.sources, from)
	}
	err = d.run(ctx, func(keys []bulk.Settled) error { return d.write(ctx, keys) })

	report := Report{Copied: int(d.copied.Load()), Kept: int(d.kept.Load())}
	for _, s := range survivors {
		report.Caveats = append(report.Caveats, s.caveats()...)
	}
	if missing := without(lost, d.newest.Spans()); len(missing) > 0 {
		report.Caveats = append(report.Caveats, "These lost ranges are missing, because no directory has them in full: "+placement.Summarize(missing))
	}
	report.Caveats = append(report.Caveats, d.halfApplied(placement)...)
	return report, err
}

// furthestOfEachGroup compares logs as a Raft election does.
func furthestOfEachGroup(all []*survivor) (chosen []*survivor) {
	slices.SortStableFunc(all, func(a, b *survivor) int {
		return cmp.Or(cmp.Compare(b.end.Term, a.end.Term), cmp.Compare(b.end.Index, a.end.Index))
	})
	for _, s := range all {
		isSameGroup := func(other *survivor) bool { return other.identity.GroupID == s.identity.GroupID }
		if !slices.ContainsFunc(chosen, isSameGroup) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// without returns the parts of spans that are outside of others.
func without(spans, others []keyspace.Span) []keyspace.Span {
	rest := keyspace.SetOf(spans)
	for _, span := range others {
		rest.Delete(span)
	}
	return rest.Spans()
}

// losses returns the spans that the target has lost with each server, if it is the given cluster.
func (t Target) losses(ctx context.Context, cluster uint64) (losses map[string][]keyspace.Span, isThatCluster bool, err error) {
	if t.Controller == "" {
		return nil, false, nil
	}
	var controller protocol.Group
	if controller.Members, err = rpc.ParseAddresses(t.Controller); err != nil {
		return nil, false, err
	}
	pool := rpc.NewPool(t.Network)
	defer pool.Close()
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var config *protocol.Config
	var status *protocol.Status
	err = rpc.Retry(ctx, rpc.Permanent, func() error {
		if config, err = protocol.Expect[*protocol.Config](pool.Call(ctx, controller, &protocol.Query{})); err == nil {
			status, err = protocol.Expect[*protocol.Status](pool.Call(ctx, controller, &protocol.QueryStatus{}))
		}
		return err
	})
	if err != nil {
		return nil, false, fmt.Errorf("the controller does not answer (%s); check that it is running, and run this again", rpc.Reason(err))
	}
	losses = map[string][]keyspace.Span{}
	for _, loss := range status.Losses {
		losses[loss.Server] = append(losses[loss.Server], loss.Spans...)
	}
	return losses, config.Version.Cluster == cluster, nil
}

// A disaster is one run of FromDirs.
type disaster struct {
	rescuer
	cluster      *client.ShardKvClient
	copied, kept atomic.Int64
	doubtful     map[string]bool // keys whose transaction may have been decided elsewhere
}

func (d *disaster) write(ctx context.Context, keys []bulk.Settled) error {
	writing, ctx := errgroup.WithContext(ctx)
	writing.SetLimit(concurrentWrites)
	for _, key := range keys {
		if key.Lock != 0 && !key.Finished {
			d.doubtful[key.Key] = true
		}
		if !key.Exists {
			continue
		}
		writing.Go(func() error {
			err := d.putIfAbsent(ctx, key.Entry)
			if errors.Is(err, client.ErrConditionFailed) {
				d.kept.Add(1)
				return nil
			}
			if err == nil {
				d.copied.Add(1)
			}
			return err
		})
	}
	return writing.Wait()
}

func (d *disaster) putIfAbsent(ctx context.Context, entry bulk.Entry) error {
	if entry.Deadline.IsZero() {
		_, _, err := d.cluster.PutIf(ctx, entry.Key, entry.Value, client.Condition{Absent: true})
		return err
	}
	return d.cluster.Transact(ctx, func(tx *client.Tx) error {
		switch _, err := tx.Get(entry.Key); {
		case err == nil:
			return client.ErrConditionFailed
		case !errors.Is(err, client.ErrNotFound):
			return err
		}
		tx.PutUntil(entry.Key, entry.Value, entry.Deadline)
		return nil
	})
}

func (s *survivor) caveats() []string {
	caveats := []string{fmt.Sprintf("%s ends at entry %d of its log. If its group went on without it, the later writes are missing, and keys that were deleted later are back.", s.path, s.end.Index)}
	if s.end.Uncertain > 0 {
		caveats = append(caveats, fmt.Sprintf("Its last commands (%d) were applied, but their callers may have had no answer.", s.end.Uncertain))
	}
	return caveats
}

// halfApplied names the keys of transactions that reach beyond the directories: those
// that are locked for a record elsewhere, and those elsewhere that a record has a write for.
func (d *disaster) halfApplied(placement keyspace.Placement) []string {
	for key := range d.commits.Keys() {
		if !d.newest.Has(placement.Place(key)) {
			d.doubtful[key] = true
		}
	}
	keys := slices.Sorted(maps.Keys(d.doubtful))
	if len(keys) == 0 {
		return nil
	}
	caveat := fmt.Sprintf("A transaction was under way, and its write may be missing from these keys: %.80q", keys[:min(len(keys), mostKeysNamed)])
	if len(keys) > mostKeysNamed {
		caveat += fmt.Sprintf(" and %d more", len(keys)-mostKeysNamed)
	}
	return []string{caveat}
}
