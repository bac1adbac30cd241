package gate

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/sigv4"
)

// Proof is what Authorize has added to a request. The zero value is for one that got nothing.
type Proof struct {
	// Secrets must be taken out of the answer.
	Secrets redact.Secrets
	// Verbatim is true if a successful answer is a stored object, whose compression is part of it.
	Verbatim bool

	add    addProof
	reject func()
}

// addProof authorizes a request with what has already been got.
type addProof func(*http.Request) (Proof, *api.Refusal)

// Authorize gives req the rule's credential, if it has one: a header, a signature or a
// token, for which it may wait until ctx ends. A refusal leaves req as it was.
//
// req must be for a host of the rule, and ready to leave: after this, only the headers
// that describe its connection and Accept-Encoding may change. If NeedsBody, it must
// have GetBody. Tell the Proof of the answer's status, and take its Secrets out of the answer.
func (t *Grant) Authorize(ctx context.Context, rule *policy.Rule, req *http.Request) (Proof, *api.Refusal) {
	c := rule.Credential
	if c == nil {
		return Proof{}, nil
	}
	value, refusal := t.Secret(c.SecretID)
	if refusal != nil {
		return Proof{}, refusal
	}
	var p Proof
	switch {
	case c.Signs():
		p.add, refusal = t.signer(c, value)
	case c.UsesTokens():
		p.add, refusal = t.bearer(ctx, rule, value)
	case c.Header != "" && strings.ContainsAny(value, "\r\n"):
		refusal = Refuse(api.RefusedCredential, "The secret %q is a private key's file, which no header can carry, so this request was not sent: ask an operator to check the credential's type.", t.SecretName(c.SecretID))
	default:
		p.add = func(req *http.Request) (Proof, *api.Refusal) { return static(req, c, value), nil }
	}
	if refusal != nil {
		return Proof{}, refusal
	}
	return p.Again(req)
}

// Again authorizes another request with the same secret or token, and waits for nothing.
func (p Proof) Again(req *http.Request) (Proof, *api.Refusal) {
	if p.add == nil {
		return p, nil
	}
	next, refusal := p.add(req)
	next.add = p.add
	return next, refusal
}

// Answered has a token that upstream did not accept replaced, for the next request.
func (p Proof) Answered(status int) {
	if status == http.StatusUnauthorized && p.reject != nil {
		p.reject()
	}
}

// NeedsBody reports whether Authorize must read req's body to sign it.
func NeedsBody(rule *policy.Rule, req *http.Request) bool {
	c := rule.Credential
	return c.Signs() && sigv4.NeedsBody(req, sigv4.Scope{Region: c.Region, Service: c.Service})
}

// Secret returns the value of a secret that a rule uses, or a refusal if it cannot be used.
func (t *Grant) Secret(id string) (value string, refusal *api.Refusal) {
	switch s := t.secrets[id]; {
	case s.value == "":
		return "", Refuse(api.RefusedCredential, "The secret %q cannot be read, so this request was not sent: ask an operator to set it again.", s.name)
	case !s.expires.IsZero() && time.Now().After(s.expires):
		return "", Refuse(api.RefusedCredential, "The secret %q has expired, so this request was not sent: try again once an operator has rotated it.", s.name)
	default:
		return s.value, nil
	}
}

// SecretName returns the name of a secret that a rule uses.
func (t *Grant) SecretName(id string) string { return t.secrets[id].name }

func static(req *http.Request, c *api.Credential, value string) Proof {
	if c.Username == "" {
		req.Header.Set(c.Header, c.Prefix+value)
		return Proof{Secrets: redact.New(value)}
	}
	pair := basicPair(c.Username, value)
	req.Header.Set("Authorization", "Basic "+pair)
	return Proof{Secrets: redact.New(value, pair)}
}

func basicPair(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

func (t *Grant) signer(c *api.Credential, secret string) (addProof, *api.Refusal) {
	key, err := sigv4.ParseKey(c.AccessKeyID, secret, time.Now())
	if err != nil {
		return nil, Refuse(api.RefusedCredential, "The secret %q %v, so this request was not sent: ask an operator to set it again.", t.SecretName(c.SecretID), err)
	}
	return func(req *http.Request) (Proof, *api.Refusal) {
		signed, err := sigv4.Sign(req, key, sigv4.Scope{Region: c.Region, Service: c.Service}, time.Now())
		switch {
		case errors.Is(err, sigv4.ErrIssuesKeys):
			return Proof{}, Refuse(api.RefusedDenied, "This request was not sent, because %v.", err)
		case err != nil:
			return Proof{}, Refuse(api.RefusedBadRequest, "This request was not sent, because %v.", err)
		}
		return Proof{Secrets: redact.New(signed.Secrets...), Verbatim: signed.ToS3}, nil
	}, nil
}
