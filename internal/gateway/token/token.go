// Package token exchanges a secret for the tokens that a service takes, by OAuth 2
// or as a GitHub App, and keeps each until it is nearly spent.
package token

import (
	"context"
	"strings"
	"time"
)

const (
	// exchangeTimeout bounds one exchange with a token endpoint.
	exchangeTimeout = 20 * time.Second
	// A token is renewed with renewalMargin to go, or half its life if that is less.
	renewalMargin = 5 * time.Minute
	// defaultLife is for a token that comes with no expiry. minLife keeps a wrong clock
	// from costing an exchange for each request.
	defaultLife = time.Hour
	minLife     = time.Second

	maxTokenBytes = 16 << 10
)

// Token is an access token. It is stored as part of a renewal.
type Token struct {
	Value   string    `json:"value"`
	RenewAt time.Time `json:"renew_at"`
	Expires time.Time `json:"expires"`
}

// Mint gets a token. stale is the one that is being replaced, if there is one.
type Mint func(ctx context.Context, stale string) (Token, error)

// Failure is an error that a guest may be told. Others may quote a token endpoint.
type Failure struct {
	Reason string
	// Detail is for operators, and holds no secret.
	Detail string
}

func (f *Failure) Error() string { return f.Reason }

func newToken(value string, expires time.Time) (Token, error) {
	if value == "" || len(value) > maxTokenBytes || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Token{}, &Failure{Reason: "its token endpoint gave no token that a header can carry"}
	}
	now, life := time.Now(), defaultLife
	if !expires.IsZero() {
		life = max(expires.Sub(now), minLife)
	}
	return Token{Value: value, RenewAt: now.Add(life - min(renewalMargin, life/2)), Expires: now.Add(life)}, nil
}
