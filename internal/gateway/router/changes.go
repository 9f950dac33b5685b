package router

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"shardkv/client"
	"shardkv/internal/ctl/datafile"
)

// changes answers with a stream of server-sent events. The next change is taken only when
// the last has been written, so a slow caller makes the follower skip states and queues nothing.
func (h *handler) changes(x exchange) error {
	keys, err := parseChanges(x.r.URL.RawQuery)
	if err != nil {
		return err
	}
	defer h.followers.Add(-1)
	if h.followers.Add(1) > maxFollowers {
		return fmt.Errorf("%w: the router has %d followers already; use another router, or try again", client.ErrUnavailable, maxFollowers)
	}

	ctx, cancel := context.WithCancel(x.r.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	stream := &eventStream{exchange: x, ctx: ctx}
	running.Go(func() {
		select {
		case <-h.stopping.Done():
			cancel()
		case <-ctx.Done():
		}
		stream.hurry()
	})
	changes := make(chan client.Change)
	var failure error // set before changes is closed
	running.Go(func() {
		defer close(changes)
		for change, err := range h.kv.Follow(ctx, keys) {
			if failure = err; err != nil {
				return
			}
			select {
			case changes <- change:
			case <-ctx.Done():
				failure = ctx.Err()
				return
			}
		}
	})

	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for !stream.broken {
		select {
		case <-heartbeat.C:
			stream.send(func(out *bufio.Writer) { fmt.Fprint(out, ": still here\n\n") })
		case change, more := <-changes:
			if !more {
				return stream.fail(failure)
			}
			if err := h.sendChange(stream, change); err != nil {
				return stream.fail(err)
			}
		}
	}
	return nil
}

func parseChanges(rawQuery string) (keys client.Range, err error) {
	parameters := map[string]*string{"prefix": &keys.Prefix, "from": &keys.From, "to": &keys.To}
	err = parseQuery(rawQuery, func(name, value string) error {
		if parameters[name] == nil {
			return refuse(http.StatusBadRequest, "no parameter is called %.40q; use prefix, from or to", name)
		}
		*parameters[name] = value
		return nil
	})
	return keys, err
}

// sendChange writes the data as JSON, which has no raw line ends. So no key or value can forge an event.
func (h *handler) sendChange(stream *eventStream, change client.Change) error {
	room := h.memory.NewShare()
	defer room.Release()
	if !room.Resize(counted(len(change.Value))) {
		ctx, cancel := context.WithTimeout(stream.ctx, h.timeout)
		defer cancel()
		if err := awaitRoom(ctx, room, len(change.Value)); err != nil {
			return err
		}
	}
	stream.send(func(out *bufio.Writer) {
		switch {
		case change.Synced:
			fmt.Fprint(out, "event: synced\ndata: {}")
		case change.Deleted:
			fmt.Fprint(out, "event: delete\ndata: ")
			stream.encoder.Stream(out, change.Key, nil)
		default:
			fmt.Fprint(out, "event: put\ndata: ")
			stream.encoder.Stream(out, change.Key, &change.Value)
		}
		fmt.Fprint(out, "\n\n")
	})
	return nil
}

// An eventStream is a response that has no end of its own.
type eventStream struct {
	exchange
	ctx     context.Context
	encoder datafile.Encoder
	// out is nil until the first event, so that an early failure can have its own status.
	out    *bufio.Writer
	began  time.Time // of the event that is being written
	broken bool
}

func (s *eventStream) send(event func(*bufio.Writer)) {
	if s.out == nil {
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.WriteHeader(http.StatusOK)
		s.out = bufio.NewWriter(s)
	}
	s.began = time.Now()
	event(s.out)
	s.broken = s.out.Flush() != nil || http.NewResponseController(s.w).Flush() != nil
}

func (s *eventStream) Write(content []byte) (int, error) {
	s.extendDeadline(s.began)
	// This check comes second, in case the new deadline has replaced the one that hurry set.
	if err := s.ctx.Err(); err != nil {
		s.hurry()
		return 0, err
	}
	return s.w.Write(content)
}

// hurry ends a write that waits for the caller, and leaves time to end the response properly.
func (s *eventStream) hurry() {
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now().Add(lastWriteTimeout)) // If this fails, so does the write.
}

// fail returns the error if it can still be the response, and otherwise makes it the last event.
func (s *eventStream) fail(err error) error {
	if s.ctx.Err() != nil {
		err = fmt.Errorf("%w: the router is stopping; connect again", client.ErrUnavailable)
	}
	if s.out == nil {
		return err
	}
	encoded, _ := json.Marshal(asProblem(err)) // Strings and numbers always encode.
	s.send(func(out *bufio.Writer) { fmt.Fprintf(out, "event: error\ndata: %s\n\n", encoded) })
	return nil
}
