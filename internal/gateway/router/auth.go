package router

import (
	"net/http"
	"strings"
)

// authorize checks the bearer token (RFC 6750), if the router has one.
func (h *handler) authorize(x exchange) error {
	if h.token == nil {
		return nil
	}
	const challenge = `Bearer realm="shardkv"`
	scheme, guess, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	switch guess = strings.TrimSpace(guess); {
	case !strings.EqualFold(scheme, "Bearer") || guess == "":
		x.w.Header().Set("WWW-Authenticate", challenge)
		return refuse(http.StatusUnauthorized, "the token is missing; send it in the header Authorization: Bearer TOKEN")
	case !h.token.Matches(guess):
		x.w.Header().Set("WWW-Authenticate", challenge+`, error="invalid_token"`)
		return refuse(http.StatusUnauthorized, "the token is wrong; send the one in the router's --token-file")
	}
	return nil
}
