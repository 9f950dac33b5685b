package main

import (
	"time"

	"shardkv/tools/bench/load"
)

const (
	usualPrefix = "key:"

	usualKeys  = 100_000
	manyKeys   = 1_000_000
	mostKeys   = 10_000_000
	movingKeys = 100_000 // in the growth rows

	crowd        = 64 // callers
	batchCallers = 8
	batchKeys    = 100
	pipelineKeys = 16
)

// steady is 8,000 calls a second, so that both sides bear the same load.
var steady = load.Traffic{Callers: 16, Writes: 0.5, Every: 2 * time.Millisecond}

// A stage is two systems, started and loaded once for all its rows. Ratios are
// of the first to the second.
type stage struct {
	sides [2]side
	needs []need
	bare  bool // each sample starts its own
	rows  []row
}

// A need finds or builds programs that a stage runs.
type need func(*bench) error

// A side is a system yet to be started.
type side struct {
	name  string
	start func(*site) (system, error)
	keys  int
}

// A row is one comparison.
type row struct {
	name, work string
	trial      *trial
	sample     func(*contender) (figures, error)
	shown      []figure
}

func (r row) named(name string) row {
	r.name = name
	return r
}

// A trial is the work on which a side's ways of being driven compete.
type trial struct {
	measure    func(c *contender, length time.Duration) (figures, error)
	rate       figure
	hasBatches bool
}

// A figure is something that a sample measures.
type figure struct{ name, unit string }

type figures map[figure]float64

var (
	keyRate      = figure{"rate", "keys/s"}
	p99          = figure{"p99", "ms"}
	slowestCall  = figure{"slowest call", "ms"}
	callRate     = figure{"load", "calls/s"}
	moveTime     = figure{"time", "ms"}
	largeRate    = figure{"large values", "calls/s"}
	memoryPerKey = figure{"resident memory", "bytes/key"}
	pause        = figure{"pause", "ms"}
)

var (
	get1      = rateRow("get1", "Get, 1 caller", load.Traffic{Callers: 1})
	get64     = rateRow("get64", "Get, 64 callers", load.Traffic{Callers: crowd})
	put64     = rateRow("put64", "Put, 64 callers", load.Traffic{Callers: crowd, Writes: 1})
	getApart  = rateRow("get64-apart", "Get, 64 callers with a client each", load.Traffic{Callers: crowd, ClientEach: true})
	groupGet1 = rateRow("group-get1", "group of three: Get, 1 caller", load.Traffic{Callers: 1})
	multiGet  = rateRow("multiget", "MultiGet of 100, 8 callers", load.Traffic{Callers: batchCallers, Batch: batchKeys})
	multiPut  = rateRow("multiput", "MultiPut of 100, 8 callers", load.Traffic{Callers: batchCallers, Batch: batchKeys, Writes: 1})
	durable   = rateRow("durable", "durable Put, 64 callers", load.Traffic{Callers: crowd, Writes: 1})
	groupPut  = rateRow("group-put", "group of three: Put, 64 callers", load.Traffic{Callers: crowd, Writes: 1})
	groupGet  = rateRow("group-get", "group of three: Get, 64 callers", load.Traffic{Callers: crowd})
	resp      = rateRow("resp", "GET and SET, 64 connections", load.Traffic{Callers: crowd, Writes: 0.5})
	respPipe  = rateRow("resp-pipe", "GET and SET, 64 connections, pipelines of 16", load.Traffic{Callers: crowd, Batch: pipelineKeys, Writes: 0.5})
	growGet   = rateRow("grow-get", "Get at 10M keys and at 1M, 64 callers", load.Traffic{Callers: crowd})

	large = row{name: "large", work: "small calls beside 16 MiB values", sample: sampleLarge,
		shown: []figure{slowestCall, p99, largeRate}}
	move = row{name: "move", work: "moving 330,000 of 1M keys under load", sample: sampleMove,
		shown: []figure{keyRate, slowestCall, callRate}}
	growMove = row{name: "grow-move", work: "moving 100,000 keys at 10M and at 1M", sample: sampleGrownMove,
		shown: []figure{moveTime, slowestCall}}
	memory   = row{name: "memory", work: "loading 1M keys", sample: sampleMemory, shown: []figure{memoryPerKey}}
	failover = row{name: "failover", work: "the leader is killed", sample: sampleFailover, shown: []figure{pause}}
)

func rateRow(name, work string, t load.Traffic) row {
	measure := func(c *contender, length time.Duration) (figures, error) { return c.measure(t, length) }
	return row{
		name: name, work: work, shown: []figure{keyRate, p99},
		trial:  &trial{measure: measure, rate: keyRate, hasBatches: t.Batch > 0},
		sample: func(c *contender) (figures, error) { return measure(c, c.round) },
	}
}

func stages() []stage {
	ours, redis, durableRedis := inMemory.start, redisCluster{}.start, redisCluster{durable: true}.start
	against := func(peer string, ours, theirs func(*site) (system, error), keys int) [2]side {
		return [2]side{{"shardkv", ours, keys}, {peer, theirs, keys}}
	}
	return []stage{
		{sides: against("Redis", ours, redis, usualKeys), needs: []need{redisServer.locate}, rows: []row{get1, get64, getApart, put64, multiGet, multiPut, large}},
		{sides: against("Redis", ours, redis, manyKeys), needs: []need{migratingRedisServer.locate}, rows: []row{move}},
		{sides: against("Redis", ours, redis, manyKeys), needs: []need{redisServer.locate}, bare: true, rows: []row{memory}},
		{sides: against("Redis", onDisk.start, durableRedis, usualKeys), needs: []need{redisServer.locate}, rows: []row{durable}},
		{sides: against("etcd", oneGroup.start, startEtcd, usualKeys), needs: []need{buildEtcd}, rows: []row{groupPut, groupGet, groupGet1, failover}},
		{sides: against("etcd", threeGroups.start, startEtcd, usualKeys), needs: []need{buildEtcd}, rows: []row{transfer, transferHot}},
		{sides: against("etcd", oneGroup.start, startEtcd, usualKeys), needs: []need{buildEtcd}, rows: []row{transferLocal}},
		{sides: against("nutcracker", today.startRouter, startNutcracker, usualKeys), needs: []need{nutcracker.locate, redisServer.locate}, rows: []row{resp, respPipe, limiter, limiterHot}},
		{sides: against("Kvrocks", diskStore.start, startKvrocks, diskKeys), needs: []need{kvrocks.locate}, rows: []row{diskGet, diskScan, diskPut}},
		{sides: [2]side{{"--strict", startStrictRouter, usualKeys}, {"without it", today.startRouter, usualKeys}}, rows: []row{resp.named("strict"), respPipe.named("strict-pipe")}},
		{sides: [2]side{{"10M keys", ours, mostKeys}, {"1M keys", ours, manyKeys}}, rows: []row{growGet, growMove}},

		againstRelease(inMemory.startVersion, usualKeys, get1, get64, put64, multiGet, multiPut),
		againstRelease(inMemory.startVersion, manyKeys, move),
		againstRelease(inMemory.startVersion, manyKeys, memory).withoutDeploying(),
		againstRelease(onDisk.startVersion, usualKeys, durable),
		againstRelease(oneGroup.startVersion, usualKeys, groupPut, groupGet),
		againstRelease(version.startRouter, usualKeys, resp, respPipe),
	}
}

func (s stage) withoutDeploying() stage {
	s.bare = true
	return s
}
