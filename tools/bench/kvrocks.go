package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"shardkv/client"
	"shardkv/tools/bench/load"
)

// These rows set one server with the disk store beside one Kvrocks. Both have the same cache,
// write buffer and compression, and both sync a write before they acknowledge it.

const (
	diskMemoryMiB = 32                // the server's --max-memory
	diskCacheMiB  = diskMemoryMiB / 2 // which is how the disk store divides that
	diskBufferMiB = diskMemoryMiB / 8
	diskKeys      = 10 * (diskCacheMiB << 20) / (16 + 100)
	scanPageKeys  = 1000
)

var (
	diskStore = layout{servers: 1, members: 1, durable: true, serverFlags: []string{"--store", "disk", "--max-memory", fmt.Sprint(diskMemoryMiB, "MiB")}}

	diskGet  = rateRow("disk-get", "disk store: Get, 64 callers", load.Traffic{Callers: crowd})
	diskPut  = rateRow("disk-put", "disk store: durable Put, 64 callers", load.Traffic{Callers: crowd, Writes: 1})
	diskScan = row{name: "disk-scan", work: "disk store: a scan of every key, without values", sample: sampleScan, shown: []figure{keyRate}}
)

// A kvrocksServer is its address.
type kvrocksServer string

func startKvrocks(site *site) (system, error) {
	address := site.freeAddress()
	_, err := site.launch(kvrocks.program, "--bind", loopback, "--port", port(address), "--dir", "data",
		"--rocksdb.write_options.sync", "yes", "--rocksdb.compression", "snappy",
		"--rocksdb.block_cache_size", strconv.Itoa(diskCacheMiB), "--rocksdb.write_buffer_size", strconv.Itoa(diskBufferMiB))
	if err != nil {
		return nil, err
	}
	_, err = awaitRedis(site, address)
	return kvrocksServer(address), err
}

// Kvrocks serves each connection on one of its threads, and only different threads share a sync.
func (k kvrocksServer) ways() []way {
	with := func(name string, doublings int) way {
		return way{name: name, dial: func() (load.Store, error) {
			connected, err := rueidis.NewClient(rueidis.ClientOption{
				InitAddress: []string{string(k)}, ForceSingleClient: true, DisableCache: true, DisableRetry: true, PipelineMultiplex: doublings,
			})
			return kvrocksStore{redisStore{connected}}, err
		}}
	}
	return []way{with("rueidis, 4 connections", 2), with("rueidis, 1 connection", -1), with("rueidis, 16 connections", 4), {name: "64 bare connections", dial: proxy(k).dial}}
}

type kvrocksStore struct{ redisStore }

// MultiPut is one MSET, so that loading does not sync for each key.
func (k kvrocksStore) MultiPut(ctx context.Context, keys, values []string) error {
	command := k.client.B().Mset().KeyValue()
	for i, key := range keys {
		command = command.KeyValue(key, values[i])
	}
	return k.client.Do(ctx, command.Build()).Error()
}

func sampleScan(c *contender) (got figures, err error) {
	err = c.connected(func(s load.Store) error {
		began := time.Now()
		keys, err := countByScan(s)
		got = figures{keyRate: float64(keys) / time.Since(began).Seconds()}
		if err == nil && keys != c.keys.Count {
			err = fmt.Errorf("the scan found %d of %d keys", keys, c.keys.Count)
		}
		return err
	})
	return got, err
}

func countByScan(store load.Store) (keys int, err error) {
	ctx := context.Background()
	switch s := store.(type) {
	case *client.ShardKvClient:
		for request := (client.PageRequest{Limit: scanPageKeys, KeysOnly: true}); ; {
			page, err := s.ScanPage(ctx, request)
			keys += len(page.Entries)
			if request.Cursor = page.Next; err != nil || page.Next == "" {
				return keys, err
			}
		}
	case kvrocksStore:
		for cursor := uint64(0); ; {
			page, err := s.client.Do(ctx, s.client.B().Scan().Cursor(cursor).Count(scanPageKeys).Build()).AsScanEntry()
			keys += len(page.Elements)
			if cursor = page.Cursor; err != nil || cursor == 0 {
				return keys, err
			}
		}
	}
	return 0, errors.ErrUnsupported
}
