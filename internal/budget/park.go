package budget

import "context"

// A Parker is the context of a request that can be moved to a waiting room.
type Parker interface{ Park() bool }

// ParkerKey is the key for which such a context's Value method returns it.
type ParkerKey struct{}

// Park must be called by a request's handler before a long wait, such as the wait
// for a frozen range. The request then counts against the server's waiting room,
// and no longer against its connection. Otherwise a few waiting requests would
// fill the connection, and hold up those that could be answered at once.
//
// Park reports whether there is room. If not, the handler should refuse the request.
func Park(ctx context.Context) bool {
	parker, ok := ctx.Value(ParkerKey{}).(Parker)
	return !ok || parker.Park()
}
