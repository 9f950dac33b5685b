package main

const (
	usualKeys  = 100_000
	manyKeys   = 1_000_000
	mostKeys   = 10_000_000
	movingKeys = 100_000 // in the growth rows

	crowd        = 64 // callers
	batchCallers = 8
	batchKeys    = 100
	pipelineKeys = 16
)

// A stage is two systems, started and loaded once for all its rows. Ratios are
// of the first to the second.
type stage struct {
	sides [2]side
	needs []peer
	bare  bool // each sample starts its own
	rows  []row
}

// A side is a system yet to be started.
type side struct {
	name  string
	start func(*site) (system, error)
	keys  int
}

// A row is one comparison.
type row struct {
	name, work string
	// trial is the traffic on which a side's ways of being driven compete.
	trial  *traffic
	sample func(*contender) (figures, error)
	goals  []goal
}

// A goal is a figure to print, and the bound on its ratio if it has one.
type goal struct {
	figure          figure
	atLeast, atMost float64
}

// A figure is something that a sample measures.
type figure struct{ name, unit string }

type figures map[figure]float64

var (
	keyRate      = figure{"rate", "keys/s"}
	p99          = figure{"p99", "ms"}
	slowestCall  = figure{"slowest call", "ms"}
	callRate     = figure{"load", "calls/s"}
	begunRate    = figure{"rate once begun", "keys/s"}
	moveTime     = figure{"time", "ms"}
	begunTime    = figure{"time once begun", "ms"}
	largeRate    = figure{"large values", "calls/s"}
	memoryPerKey = figure{"resident memory", "bytes/key"}
	pause        = figure{"pause", "ms"}
)

func stages() []stage {
	ours, redis := inMemory.start, redisCluster{}.start
	against := func(peer string, ours, theirs func(*site) (system, error), keys int) [2]side {
		return [2]side{{"shardkv", ours, keys}, {peer, theirs, keys}}
	}
	rate := func(ratio float64) goal { return goal{figure: keyRate, atLeast: ratio} }
	tail, tailNoWorse := goal{figure: p99}, goal{figure: p99, atMost: 1}

	return []stage{
		{sides: against("Redis", ours, redis, usualKeys), needs: []peer{redisServer}, rows: []row{
			rateRow("get1", "Get, 1 caller", traffic{callers: 1}, rate(1.4), tail),
			rateRow("get64", "Get, 64 callers", traffic{callers: crowd}, rate(1.5), tailNoWorse),
			rateRow("put64", "Put, 64 callers", traffic{callers: crowd, writes: 1}, rate(1.5), tailNoWorse),
			rateRow("multiget", "MultiGet of 100, 8 callers", traffic{callers: batchCallers, batch: batchKeys}, rate(1), tail),
			rateRow("multiput", "MultiPut of 100, 8 callers", traffic{callers: batchCallers, batch: batchKeys, writes: 1}, rate(1), tail),
			{name: "large", work: "small calls beside 16 MiB values", sample: sampleLarge,
				goals: []goal{{figure: slowestCall}, tail, {figure: largeRate}}},
		}},
		{sides: against("Redis", ours, redis, manyKeys), needs: []peer{migratingRedisServer}, rows: []row{
			{name: "move", work: "moving 330,000 of 1M keys under load", sample: sampleMove,
				goals: []goal{rate(1), {figure: slowestCall, atMost: 1}, {figure: begunRate}, {figure: callRate}}},
		}},
		{sides: against("Redis", ours, redis, manyKeys), needs: []peer{redisServer}, bare: true, rows: []row{
			{name: "memory", work: "loading 1M keys", sample: sampleMemory, goals: []goal{{figure: memoryPerKey, atMost: 1.25}}},
		}},
		{sides: against("Redis", onDisk.start, redisCluster{durable: true}.start, usualKeys), needs: []peer{redisServer}, rows: []row{
			rateRow("durable", "durable Put, 64 callers", traffic{callers: crowd, writes: 1}, rate(1.5), tail),
		}},
		{sides: against("etcd", oneGroup.start, startEtcd, usualKeys), needs: []peer{etcdServer}, rows: []row{
			rateRow("group-put", "group of three: Put, 64 callers", traffic{callers: crowd, writes: 1}, rate(4), tail),
			rateRow("group-get", "group of three: Get, 64 callers", traffic{callers: crowd}, rate(5), tail),
			{name: "failover", work: "the leader is killed", sample: sampleFailover, goals: []goal{{figure: pause, atMost: 0.5}}},
		}},
		{sides: against("nutcracker", startRouter, startNutcracker, usualKeys), needs: []peer{nutcracker, redisServer}, rows: []row{
			rateRow("resp", "GET and SET, 64 connections", traffic{callers: crowd, writes: 0.5}, rate(1), tail),
			rateRow("resp-pipe", "GET and SET, 64 connections, pipelines of 16", traffic{callers: crowd, batch: pipelineKeys, writes: 0.5}, rate(1), tail),
		}},
		{sides: [2]side{{"10M keys", ours, mostKeys}, {"1M keys", ours, manyKeys}}, rows: []row{
			rateRow("grow-get", "Get at 10M keys and at 1M, 64 callers", traffic{callers: crowd}, rate(0.7), tail),
			{name: "grow-move", work: "moving 100,000 keys at 10M and at 1M", sample: sampleGrownMove,
				goals: []goal{{figure: moveTime, atMost: 1.5}, {figure: begunTime, atMost: 1.5}, {figure: slowestCall}}},
		}},
	}
}

func rateRow(name, work string, t traffic, goals ...goal) row {
	sample := func(c *contender) (figures, error) { return c.measure(t, c.round) }
	return row{name: name, work: work, trial: &t, sample: sample, goals: goals}
}
