package trace

import (
	"fmt"
	"strings"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/sim/simnet"
)

// extension puts more kinds of message and row into words. The core alone has none.
var extension interface {
	isOwn(request protocol.Message) bool
	describe(request, reply protocol.Message) (kind, asks, answers string)
	// marks describes the rows at a key, other than its value.
	marks(state ext.State, placed string) []string
	// tell says what a reply shows to have happened to a key, or returns "".
	tell(key string, reply sighting) string
}

// isCall reports whether a packet is a request about some keys, or its reply.
func isCall(packet simnet.Packet) bool {
	switch packet.Request.(type) {
	case *protocol.Read, *protocol.Write:
		return true
	}
	return extension != nil && extension.isOwn(packet.Request)
}

// IsRoutine reports whether a packet has no part in a call or a move. Polls that
// bring no news are routine, and so are Raft's messages and an operator's.
func IsRoutine(packet simnet.Packet) bool {
	switch packet.Request.(type) {
	case *protocol.Begin, *protocol.Chunk, *protocol.Commit, *protocol.Abort:
		return false
	}
	config, isConfig := packet.Reply.(*protocol.Assignment)
	return !isCall(packet) && (!isConfig || config.Unchanged)
}

// A Message is a packet in words.
type Message struct {
	From    string `json:"from"`
	To      string `json:"to"`
	Kind    string `json:"kind"` // one word, such as chunk
	IsReply bool   `json:"isReply"`
	Text    string `json:"text"`
}

// Describe puts a packet that is not routine into words.
func Describe(packet simnet.Packet) Message {
	var kind, request, reply string
	switch r := packet.Request.(type) {
	case *protocol.Read:
		kind, request, reply = "read", "get "+list(len(r.Keys), func(i int) string { return r.Keys[i] }), describeValues(r, packet.Reply)
	case *protocol.Write:
		kind, request = "write", describeWrite(r)
		reply = "done: " + request
	case *protocol.Begin:
		kind, request, reply = "begin", "begin a move to "+hostOf(r.To), "the move has begun"
	case *protocol.Chunk:
		name := fmt.Sprintf("chunk %d of move %d", r.Tally.Chunks, r.Move)
		if r.Last {
			name = fmt.Sprintf("last chunk of move %d", r.Move)
		}
		kind, request, reply = "chunk", name+": "+describeChunk(r), "staged: "+name
	case *protocol.Commit:
		kind, request, reply = "commit", fmt.Sprintf("commit move %d", r.Move), fmt.Sprintf("move %d has committed", r.Move)
	case *protocol.Abort:
		kind, request, reply = "abort", fmt.Sprintf("abort move %d", r.Move), fmt.Sprintf("move %d is aborted", r.Move)
	default:
		if isCall(packet) {
			kind, request, reply = extension.describe(packet.Request, packet.Reply)
		}
	}
	switch r := packet.Reply.(type) {
	case nil:
		return Message{From: packet.From, To: packet.To, Kind: kind, Text: request}
	case *protocol.Assignment:
		kind, reply = "config", describeConfig(r)
	case *protocol.Refusal:
		reply = "refused: " + r.Reason
	}
	return Message{From: packet.From, To: packet.To, Kind: kind, IsReply: true, Text: reply}
}

func describeValues(read *protocol.Read, reply protocol.Message) string {
	results, isAnswer := reply.(*protocol.Results)
	if !isAnswer {
		return ""
	}
	return list(min(len(read.Keys), len(results.Results)), func(i int) string {
		return fmt.Sprintf("%s is %v", read.Keys[i], cell{results.Results[i].Found, results.Results[i].Value})
	})
}

func verbOf(op protocol.Op) verb {
	switch op {
	case protocol.Put, protocol.PutEach:
		return put
	case protocol.Append:
		return appendTo
	case protocol.Delete:
		return remove
	}
	return "write"
}

func describeWrite(w *protocol.Write) string {
	return list(len(w.Keys), func(i int) string { return call{verb: verbOf(w.Op), key: w.Keys[i], value: w.Values[i]}.request() })
}

func describeChunk(chunk *protocol.Chunk) string {
	text := list(len(chunk.Rows)+len(chunk.Deleted), func(i int) string {
		if i < len(chunk.Rows) {
			return chunk.Rows[i].Key + "=" + shorten(chunk.Rows[i].Value)
		}
		return "delete " + chunk.Deleted[i-len(chunk.Rows)].Key
	})
	if text == "" {
		return "no keys"
	}
	return text
}

func describeConfig(config *protocol.Assignment) string {
	news := "no move is open"
	if len(config.Moves) > 0 {
		news = list(len(config.Moves), func(i int) string { return fmt.Sprintf("move %d is open", config.Moves[i].ID) })
	} else if len(config.Owed) > 0 {
		news = "you hold keys that belong to " + list(len(config.Owed), func(i int) string { return hostOf(config.Owed[i]) })
	}
	return fmt.Sprintf("config %d: %s", config.Version.Number, news)
}

// list joins the first few of n items.
func list(n int, item func(i int) string) string {
	const most = 4
	var items []string
	for i := range min(n, most) {
		items = append(items, item(i))
	}
	if n > most {
		items = append(items, fmt.Sprintf("and %d more", n-most))
	}
	return strings.Join(items, ", ")
}

// hostOf returns a server's name without the port, which is 1 on every simulated host.
func hostOf(name string) string { return strings.TrimSuffix(name, ":1") }
