package metrics

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"shardkv/internal/protocol"
)

// A figure is a metric that is read from a member when it is scraped.
type figure struct {
	programs   Program
	valueType  prometheus.ValueType
	name, help string
	read       func(condition) uint64
}

var figures = []figure{
	{Server | Controller, prometheus.GaugeValue, "shardkv_config_number", "The number of the configuration that it has.",
		func(c condition) uint64 { return c.Config }},
	{Server | Controller, prometheus.GaugeValue, "shardkv_term", "Its group's term.",
		func(c condition) uint64 { return c.Term }},
	{Server | Controller, prometheus.GaugeValue, "shardkv_is_leader", "1 if it leads its group.",
		func(c condition) uint64 { return oneIf(c.Role == protocol.Leader) }},
	{Server | Controller, prometheus.GaugeValue, "shardkv_has_leader", "1 if it knows of a leader.",
		func(c condition) uint64 { return oneIf(c.Leader != "") }},
	{Server | Controller, prometheus.GaugeValue, "shardkv_disk_failed", "1 if its disk is full or has failed, so that it takes no writes.",
		func(c condition) uint64 { return oneIf(c.diskFailure != "") }},

	{Server, prometheus.GaugeValue, "shardkv_keys", "The keys that it holds.",
		func(c condition) uint64 { return c.Keys }},
	{Server, prometheus.GaugeValue, "shardkv_stored_bytes", "The bytes of its keys and values.",
		func(c condition) uint64 { return c.Bytes }},
	{Server, prometheus.GaugeValue, "shardkv_room_bytes", "How much more it may store. It is 0 if it is full, or has no limit.",
		func(c condition) uint64 { return c.Figures.Room }},
	{Server, prometheus.GaugeValue, "shardkv_has_limit", "1 if its memory or its disk limits what it may store.",
		func(c condition) uint64 { return oneIf(c.Figures.Limit != protocol.NoLimit) }},
	{Server, prometheus.CounterValue, "shardkv_evictions_total", "Keys that a cache has evicted.",
		func(c condition) uint64 { return c.Evictions }},
	{Server, prometheus.GaugeValue, "shardkv_locks", "The keys that transactions have locked.",
		func(c condition) uint64 { return c.Figures.Locks }},
	{Server, prometheus.CounterValue, "shardkv_transaction_conflicts_total", "Times that it made a transaction run again, because a key had changed or the transaction was aborted.",
		func(c condition) uint64 { return c.Figures.Conflicts }},
	{Server, prometheus.CounterValue, "shardkv_transaction_aborts_total", "Transactions that were aborted before they were decided.",
		func(c condition) uint64 { return c.Figures.Aborts }},

	{Controller, prometheus.GaugeValue, "shardkv_servers", "The servers in the configuration.",
		func(c condition) uint64 { return c.Servers }},
	{Controller, prometheus.GaugeValue, "shardkv_shards", "The shards in the configuration.",
		func(c condition) uint64 { return c.Shards }},
	{Controller, prometheus.GaugeValue, "shardkv_open_moves", "Moves under way.",
		func(c condition) uint64 { return c.OpenMoves }},
	{Controller, prometheus.GaugeValue, "shardkv_losses", "The losses of data that status reports.",
		func(c condition) uint64 { return c.Losses }},
}

func oneIf(holds bool) uint64 {
	if holds {
		return 1
	}
	return 0
}

// A vitalsCollector reads all the figures from one look at the member.
type vitalsCollector struct{ member *Member }

// Describe promises nothing, since a member that is starting has no figures.
func (vitalsCollector) Describe(chan<- *prometheus.Desc) {}

func (v vitalsCollector) Collect(metrics chan<- prometheus.Metric) {
	c, err := v.member.inspect(context.Background())
	if err != nil {
		return
	}
	for _, f := range figures {
		if f.programs&v.member.program != 0 {
			metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(f.name, f.help, nil, nil), f.valueType, float64(f.read(c)))
		}
	}
}
