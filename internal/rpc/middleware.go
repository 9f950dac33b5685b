package rpc

import "slices"

// A Middleware is given a program's Handler once, at start, and returns the one
// that answers the network. It may also keep the Handler, to ask it questions.
type Middleware func(next Handler) Handler

// Wrap calls m. The nil Middleware changes nothing.
func (m Middleware) Wrap(next Handler) Handler {
	if m == nil {
		return next
	}
	return m(next)
}

// Chain returns the Middleware in which a request meets each of these in order.
func Chain(layers ...Middleware) Middleware {
	return func(next Handler) Handler {
		for _, layer := range slices.Backward(layers) {
			next = layer.Wrap(next)
		}
		return next
	}
}
