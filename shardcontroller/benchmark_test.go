package shardcontroller

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"shardkv/internal/keyspace"
	"shardkv/internal/protocol"
)

// BenchmarkController shows which costs grow with the cluster. It calls the
// handler directly, so the figures leave out the network.
func BenchmarkController(b *testing.B) {
	for _, size := range []struct{ servers, shards int }{{10, 100}, {100, 1000}, {1000, 10_000}} {
		b.Run(fmt.Sprintf("%d servers, %d shards", size.servers, size.shards), func(b *testing.B) {
			c, err := Start(Options{Listen: "0"})
			require.NoError(b, err)
			defer c.Close()
			spans := evenSpans(size.shards)
			first := populate(b, c, size.servers, spans)
			move := &protocol.Move{Server: first.Group.Name, Spans: spans[:1]}
			query, poll := &protocol.Query{}, &protocol.Poll{Sender: first}
			poll.Sender.Version = ask(b, c, query).(*protocol.Config).Version

			measure := func(name string, requests ...protocol.Message) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						for _, request := range requests {
							protocol.Encode(ask(b, c, request))
						}
					}
				})
			}
			measure("idle poll", poll)
			measure("query", query)
			measure("status", &protocol.QueryStatus{})
			measure("move", move)
			measure("move and query", move, query)
			measure("move and poll", move, poll)
			// The moves above were the first server's, so to the second they are no news.
			bystander := &protocol.Poll{Sender: process("server:1", 2)}
			bystander.Sender.Version = poll.Sender.Version
			measure("bystander's poll", bystander)
		})
	}
}

// populate deals the spans out to servers that then hold them, and returns the first server.
func populate(b *testing.B, c *Controller, servers int, spans []keyspace.Span) (first protocol.Sender) {
	for i := servers - 1; i >= 0; i-- {
		first = process(fmt.Sprint("server:", i), uint64(i+1))
		move := &protocol.Move{Server: first.Group.Name}
		for j := i; j < len(spans); j += servers {
			move.Spans = append(move.Spans, spans[j])
		}
		ask(b, c, &protocol.Register{Sender: first})
		ask(b, c, move)
		ask(b, c, &protocol.Poll{Sender: first})
	}
	return first
}

func ask(b *testing.B, c *Controller, request protocol.Message) protocol.Message {
	reply, err := c.handle(b.Context(), request)
	if err != nil {
		b.Fatal(err)
	}
	return reply
}
