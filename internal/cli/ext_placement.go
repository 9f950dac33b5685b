package cli

// This file has the flags that decide which keys a server keeps: hash
// placement, ring files, caches and the balancer.

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"shardkv/common"
)

// Placement defines --placement and --virtual-nodes. After Parse, call CheckPlacement.
func (f *Flags) Placement(placement *string, virtualNodes *int) {
	f.Func("placement", "place a new cluster's keys by `range|hash` (default range)", func(text string) error {
		if text != "range" && text != "hash" {
			return errors.New("choose range or hash")
		}
		*placement = text
		return nil
	})
	f.count(virtualNodes, "virtual-nodes", "give each server `N` points on the hash ring (default 256)", common.MaxShards-1)
}

// CheckPlacement refuses virtual nodes without a ring.
func (f *Flags) CheckPlacement(placement string, virtualNodes int) error {
	if virtualNodes != 0 && placement != "hash" {
		return f.Misuse("--virtual-nodes needs --placement hash")
	}
	return nil
}

// Capacity defines --capacity.
func (f *Flags) Capacity(target *int) {
	f.count(target, "capacity", "be a cache: keep at most this many `KEYS` on a server, and evict the least recently used", math.MaxInt32)
}

// MaxMemory defines --max-memory.
func (f *Flags) MaxMemory(target *int64) {
	f.Func("max-memory", "keep a server near this `SIZE`, such as 512MiB, by refusing writes that would grow it", func(text string) (err error) {
		*target, err = parseSize(text)
		return err
	})
}

var sizeUnits = map[string]float64{
	"": 1, "b": 1, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
}

func parseSize(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	size := number * sizeUnits[strings.ToLower(unit)]
	// A smaller size is surely one whose unit was forgotten.
	if err != nil || size < 64<<10 || size > 1<<60 {
		return 0, errors.New("give a size such as 512MiB or 4GiB, of 64KiB at least")
	}
	return int64(size), nil
}

// Ring defines --ring.
func (f *Flags) Ring(target *string) {
	f.File(target, "ring", "take the cluster from the ring `FILE`, in place of a controller")
}

// Dynamic defines --dynamic and --pin-time.
func (f *Flags) Dynamic(dynamic *bool, pinTime *time.Duration) {
	f.BoolVar(dynamic, "dynamic", false, "assign the keyspace, and move ranges to keep the load even")
	f.PositiveDuration(pinTime, "pin-time", "with --dynamic, leave a range alone for this `TIME` after an operator's move (default 10m)")
}

// count defines a flag that leaves target alone unless it is given.
func (f *Flags) count(target *int, name, usage string, most int) {
	f.Func(name, usage, func(text string) error {
		number, err := strconv.Atoi(text)
		if err != nil || number < 1 || number > most {
			return fmt.Errorf("give a whole number from 1 to %d", most)
		}
		*target = number
		return nil
	})
}
