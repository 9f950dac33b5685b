package rpc

import (
	"context"

	"shardkv/internal/protocol"
)

// A lane is one of the connections to an address.
type lane struct {
	address string
	bulk    bool
}

// CallAddress sends request to one address. A refusal comes back as an error.
func (p *Pool) CallAddress(ctx context.Context, address string, request protocol.Message) (protocol.Message, error) {
	write, isWrite := request.(*protocol.Write)
	reply, err := p.call(ctx, lane{address, isWrite && bulky(write.Values)}, request)
	if read, isRead := request.(*protocol.Read); isRead && err != nil && protocol.Refused(err, protocol.UseBulkLane) {
		again := *read
		again.Bulk = true
		return p.call(ctx, lane{address, true}, &again)
	}
	return reply, err
}

func bulky(values []string) bool {
	size := 0
	for _, value := range values {
		size += len(value)
	}
	return size > protocol.BulkBytes
}
