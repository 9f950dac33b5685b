package link

import (
	"context"

	"shardkv/internal/protocol"
)

// bulkBytes is the size past which a request or a read's reply takes a second
// connection, so that small calls do not queue behind it.
const bulkBytes = 1 << 20

// A lane is one of the connections to an address.
type lane struct {
	address string
	bulk    bool
}

// CallAddress sends request to one address. A refusal comes back as an error.
func (p *Pool) CallAddress(ctx context.Context, address string, request protocol.Message) (protocol.Message, error) {
	write, isWrite := request.(*protocol.Write)
	reply, err := p.call(ctx, lane{address, isWrite && bulky(write.Values)}, request)
	if read, isRead := request.(*protocol.Read); isRead && err != nil && protocol.Refused(err, protocol.Bulky) {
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
	return size > bulkBytes
}

// divert turns a large reply away from the connection that small calls use. Only
// the server can know its size, and a read is harmless to repeat.
func divert(request, reply protocol.Message) protocol.Message {
	read, isRead := request.(*protocol.Read)
	results, answered := reply.(*protocol.Results)
	if !isRead || !answered || read.Bulk {
		return reply
	}
	size := 0
	for _, result := range results.Results {
		size += len(result.Value)
	}
	if size > bulkBytes {
		return protocol.Refuse(protocol.Bulky, "the reply is large; ask on a connection of its own")
	}
	return reply
}
