package follow

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"shardkv/internal/ext"
	"shardkv/internal/protocol"
	"shardkv/internal/replica"
)

var errNotLeader = errors.New("another member leads")

type notLeadingLog struct{ replica.Log }

func (notLeadingLog) Confirm(context.Context) error { return errNotLeader }

type notLeadingHost struct{ ext.Host }

func (notLeadingHost) Log() replica.Log     { return notLeadingLog{} }
func (notLeadingHost) View(func(ext.State)) {}

func (notLeadingHost) ServeView(context.Context, uint64, func(ext.State) (protocol.Message, error)) (protocol.Message, error) {
	return nil, errNotLeader
}

func TestMemberThatDoesNotLeadKeepsNoList(t *testing.T) {
	f := &followers{host: notLeadingHost{}}
	_, err := f.serve(t.Context(), &protocol.Follow{})
	assert.ErrorIs(t, err, errNotLeader)
	assert.False(t, f.changes.isOpen.Load())
}
