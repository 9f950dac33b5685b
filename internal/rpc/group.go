package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"shardkv/internal/protocol"
	"shardkv/internal/security/mtls"
	"shardkv/net"
)

// maxAttempts bounds one Call: each of five members, and a few hints.
const maxAttempts = 8

// Call sends request to whichever member leads group. It goes on to another
// member only while the request has certainly had no effect, and asks each at
// most once: retrying is the caller's business.
func (p *Pool) Call(ctx context.Context, group protocol.Group, request protocol.Message) (protocol.Message, error) {
	switch len(group.Members) {
	case 0:
		return nil, fmt.Errorf("%w: it has never contacted the controller", net.ErrNotSent)
	case 1:
		reply, err := p.CallAddress(ctx, group.Members[0], request)
		if leader := hint(err); leader != "" {
			return p.CallAddress(ctx, leader, request) // The address was one member's of several.
		}
		return reply, err
	}
	s := p.subscribe(group)
	s.awaitElection(ctx)
	var tried []string
	var failure error
	for member := s.next("", nil); member != "" && len(tried) < maxAttempts; {
		reply, err := p.CallAddress(ctx, member, request)
		refusal, refused := errors.AsType[*protocol.Refusal](err)
		if err == nil || refused && refusal.Code != protocol.NotLeader {
			s.answeredBy(member)
			return reply, err
		}
		if MayHaveApplied(err) {
			s.failedAt(member)
			return nil, err
		}
		if refused || failure == nil || mtls.Distrusted(err) && !isRefusal(failure) {
			failure = err // A member's reason says more than a dead connection.
		}
		tried = append(tried, member)
		member = s.next(hint(err), tried)
	}
	return nil, failure
}

func isRefusal(err error) bool {
	_, ok := errors.AsType[*protocol.Refusal](err)
	return ok
}

func hint(err error) string {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal.Leader
	}
	return ""
}

// MayHaveApplied reports whether a call that failed with err could still have
// had its effect.
func MayHaveApplied(err error) bool {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal.Code == protocol.Uncertain
	}
	return !errors.Is(err, net.ErrNotSent)
}

// Reason returns the part of a failed call's error that a person needs.
func Reason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return strings.TrimPrefix(err.Error(), net.ErrNotSent.Error()+": ")
}
