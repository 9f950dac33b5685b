package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"shardkv/client"
	"shardkv/internal/ctl/bulk"
	"shardkv/internal/protocol"
)

// markerKey is a restore's first write and its last deletion, and its value names
// the backup. Without it, a restore could not tell its own unfinished work from a
// cluster in use whose users have deleted some keys.
const markerKey = "shardkv-unfinished-restore"

var errNotEmpty = errors.New("the cluster holds keys already; restore into a new, empty cluster")

// Restore loads a backup into an empty cluster, or finishes an earlier restore of
// the same backup. It writes nothing until it has checked the file and the cluster.
func Restore(ctx context.Context, file io.ReadSeeker, cluster *client.ShardKvClient, progress Progress) (Summary, error) {
	r := &restorer{file: file, cluster: cluster, progress: progress}
	if err := r.checkFile(ctx); err != nil {
		return Summary{}, err
	}
	resuming, err := r.begin(ctx)
	if err != nil {
		return Summary{}, err
	}
	done, err := r.pass(ctx, "writing", func(batch []bulk.Entry) error { return r.write(ctx, batch, resuming) })
	if err == nil {
		_, err = cluster.MultiDelete(ctx, []string{markerKey})
	}
	if errors.Is(err, client.ErrFull) {
		// The server's own advice includes deleting keys, which would not help here.
		return Summary{}, fmt.Errorf("the restore ran out of room after %d of %d keys (%w); add servers and balance, or give them more room, and run it again", done, r.Keys, err)
	}
	if err != nil {
		return Summary{}, fmt.Errorf("the restore stopped after %d of %d keys, and goes on if you run it again: %w", done, r.Keys, err)
	}
	return r.Summary, nil
}

type restorer struct {
	Summary
	file     io.ReadSeeker
	cluster  *client.ShardKvClient
	progress Progress
}

// pass calls use with each batch of the file, and returns how many keys it has used.
func (r *restorer) pass(ctx context.Context, stage string, use func([]bulk.Entry) error) (done int, err error) {
	if _, err := r.file.Seek(0, io.SeekStart); err != nil {
		return 0, fmt.Errorf("%w; a restore reads its file more than once, so save it to a disk first", err)
	}
	reader, err := NewReader(r.file)
	if err != nil {
		return 0, err
	}
	r.Header = reader.Header
	for batch, err := range reader.Batches() {
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = use(batch)
		}
		if err != nil {
			return done, err
		}
		done += len(batch)
		r.progress(stage, done, r.Keys)
	}
	return done, nil
}

// checkFile reads the whole file, and requires an owner for every key.
func (r *restorer) checkFile(ctx context.Context) (err error) {
	r.Keys, err = r.pass(ctx, "checking", func(batch []bulk.Entry) error {
		for _, entry := range batch {
			if err := r.checkOwned(entry.Key); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.checkOwned(markerKey)
}

func (r *restorer) checkOwned(key string) error {
	if r.cluster.Locate(key) == "" {
		return fmt.Errorf("no server owns %.80q; start the servers, and assign every range, for example with: balance", key)
	}
	return nil
}

// begin checks the cluster, and leaves the marker in it.
func (r *restorer) begin(ctx context.Context) (resuming bool, err error) {
	marker := fmt.Sprintf("backup %016x of %s", r.ID, r.TakenAt.UTC().Format(time.RFC3339))
	switch found, err := r.cluster.Get(ctx, markerKey); {
	case err == nil && found == marker:
		return true, r.checkOnlyOurs(ctx)
	case err == nil:
		return false, fmt.Errorf("the cluster holds an unfinished restore of another file, %.60q; finish that one, or restore into a new, empty cluster", found)
	case !errors.Is(err, client.ErrNotFound):
		return false, err
	}
	keys, err := r.cluster.Count(ctx)
	if err != nil {
		return false, err
	}
	if keys > 0 {
		return false, errNotEmpty
	}
	status, err := r.cluster.Status(ctx)
	if err != nil {
		return false, err
	}
	if status.ClusterVersion < protocol.Version2 {
		return false, fmt.Errorf("a restore needs cluster version %d, and the cluster is at version %d; restart every process with the newer programs, and then run upgrade", protocol.Version2, status.ClusterVersion)
	}
	_, _, err = r.cluster.PutIf(ctx, markerKey, marker, client.Condition{Absent: true})
	if errors.Is(err, client.ErrConditionFailed) {
		return false, errors.New("another restore into this cluster has just begun; let it finish")
	}
	return false, err
}

// checkOnlyOurs refuses a cluster that has been written to since the restore stopped.
//
// The last writes of a restore that was killed may arrive between the comparison and
// the count, and look like strangers. So it compares again for as long as that finds more.
func (r *restorer) checkOnlyOurs(ctx context.Context) error {
	for before := 0; ; {
		ours, all, err := r.compare(ctx)
		if err != nil || all <= ours {
			return err
		}
		if ours <= before {
			return errors.New("the cluster holds keys that are not in this backup; delete them, or restore into a new, empty cluster")
		}
		before = ours
	}
}

// compare counts the cluster's keys that this restore has written, and then all of them.
func (r *restorer) compare(ctx context.Context) (ours, all int, err error) {
	ours = 1 // the marker
	_, err = r.pass(ctx, "comparing", func(batch []bulk.Entry) error {
		missing, err := r.missing(ctx, batch)
		ours += len(batch) - len(missing)
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	// The count comes last, so that a key which expires meanwhile is not taken for a stranger.
	all, err = r.cluster.Count(ctx)
	return ours, all, err
}

// missing returns the entries that the cluster lacks. It fails if the cluster has one in another state.
func (r *restorer) missing(ctx context.Context, batch []bulk.Entry) (missing []bulk.Entry, err error) {
	keys := make([]string, len(batch))
	for i, entry := range batch {
		keys[i] = entry.Key
	}
	items, err := r.cluster.GetItems(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, item := range items {
		if entry := batch[i]; !item.Found {
			missing = append(missing, entry)
		} else if item.Value != entry.Value || !item.Expires.Equal(entry.Deadline) {
			return nil, fmt.Errorf("%.80q has been written since the restore began; delete it, or restore into a new, empty cluster", entry.Key)
		}
	}
	return missing, nil
}

// write leaves out what an earlier run has written, since a server that is full might refuse it.
func (r *restorer) write(ctx context.Context, batch []bulk.Entry, resuming bool) (err error) {
	if resuming {
		if batch, err = r.missing(ctx, batch); err != nil {
			return err
		}
	}
	var puts bulk.Puts
	for _, entry := range batch {
		puts.Add(entry.Key, entry.Value, entry.Deadline)
	}
	return puts.Write(ctx, r.cluster)
}
