package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	// AttemptLife is how long a person has to sign in at the provider.
	AttemptLife  = 10 * time.Minute
	callTimeout  = 20 * time.Second
	maxNameBytes = 255
)

// Provider is safe for concurrent use.
type Provider struct {
	config     Config
	secret     string
	mappings   []mapping
	discovered atomic.Pointer[oidc.Provider]
}

// An Attempt is what one browser must bring back from the provider. No one else may read or change it.
type Attempt struct {
	State, Nonce, Verifier string
	// Callback is the URL that the provider sends the browser back to.
	Callback  string
	ExpiresAt time.Time
}

func bounded(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: callTimeout})
}

func (p *Provider) discover(ctx context.Context, callback string) (*oidc.Provider, *oauth2.Config, error) {
	provider := p.discovered.Load()
	if provider == nil {
		var err error
		provider, err = oidc.NewProvider(bounded(ctx), p.config.Issuer)
		if err != nil {
			return nil, nil, api.Errorf(api.CodeUnavailable, "the sign-in provider %s did not answer as one: %.300s", p.config.Issuer, err.Error())
		}
		p.discovered.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.secret, Endpoint: provider.Endpoint(), RedirectURL: callback,
		Scopes: append([]string{oidc.ScopeOpenID}, p.config.Scopes...),
	}, nil
}

// Begin returns where to send a browser.
func (p *Provider) Begin(ctx context.Context, callback string) (string, Attempt, error) {
	a := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Callback: callback, ExpiresAt: time.Now().Add(AttemptLife)}
	_, client, err := p.discover(ctx, callback)
	if err != nil {
		return "", a, err
	}
	return client.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), a, nil
}

func refusal(format string, args ...any) (catalog.SignIn, error) {
	return catalog.SignIn{}, api.Errorf(api.CodeUnauthenticated, format+": sign in again", args...)
}

// Finish takes the query that a browser came back with, and returns its person's rights.
func (p *Provider) Finish(ctx context.Context, a Attempt, answer url.Values) (catalog.SignIn, error) {
	if time.Now().After(a.ExpiresAt) || subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(a.State)) != 1 {
		return refusal("this sign-in took too long, or did not begin in this browser")
	}
	if cause := answer.Get("error"); cause != "" {
		return refusal("the provider refused, with %.80q", cause)
	}
	provider, client, err := p.discover(ctx, a.Callback)
	if err != nil {
		return catalog.SignIn{}, err
	}
	token, err := client.Exchange(bounded(ctx), answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return refusal("the provider gave no token (%.300s)", err.Error())
	}
	text, _ := token.Extra("id_token").(string)
	id, err := provider.Verifier(&oidc.Config{ClientID: p.config.ClientID}).Verify(ctx, text)
	if err != nil {
		return refusal("the provider's token is not valid (%.300s)", err.Error())
	}
	var claims map[string]any
	if id.Nonce != a.Nonce || id.Claims(&claims) != nil {
		return refusal("the provider's token is for another sign-in")
	}
	name := id.Subject
	// At some providers a person can type in any address.
	if email, _ := claims["email"].(string); email != "" && claims["email_verified"] == true {
		name = email
	}
	if name == "" || len(name) > maxNameBytes {
		return refusal("the provider's token has no name of up to %d bytes", maxNameBytes)
	}
	return p.rights(name, groupsIn(claims[p.config.GroupsClaim]))
}

// groupsIn takes a list, or the lone name that some providers give for a list of one.
func groupsIn(claim any) map[string]bool {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	groups := map[string]bool{}
	for _, item := range list {
		if name, ok := item.(string); ok {
			groups[name] = true
		}
	}
	return groups
}
