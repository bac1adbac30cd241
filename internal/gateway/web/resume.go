package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

const (
	// A server's retry field sets the pause before a stream is resumed, down to minResumePause.
	defaultResumePause = time.Second
	minResumePause     = 100 * time.Millisecond
	// maxResumeFailures is how many attempts in a row may fail.
	maxResumeFailures = 5
)

var errNotResumable = errors.New("upstream would not resume the call's stream")

// resume asks for the rest of an MCP call's stream, which a server may close at
// any time after an event with an ID. It never sends the call again. The stream may
// still echo the call's own secrets.
func (s *sender) resume(ctx context.Context, resend []byte, callSecrets redact.Secrets) (resp *http.Response, err error) {
	call, err := s.bare(resend)
	if err != nil {
		return nil, err
	}
	for range maxResumeFailures {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(max(s.relay.retry, minResumePause)):
		}
		resp, err = s.askForRest(ctx, call, callSecrets)
		if err == nil || errors.Is(err, errNotResumable) {
			break
		}
	}
	return resp, err
}

func (s *sender) askForRest(ctx context.Context, call *http.Request, callSecrets redact.Secrets) (*http.Response, error) {
	req := &http.Request{Method: http.MethodGet, Host: call.Host, URL: call.URL, Header: call.Header.Clone(), Close: true}
	for _, name := range []string{"Content-Type", "Content-Encoding", "X-Amz-Content-Sha256"} {
		req.Header.Del(name)
	}
	req.Header.Set("Accept", eventStream)
	req.Header.Set("Last-Event-Id", s.relay.lastID)
	// A call can outlast its token, and a signature is for one request.
	proof, refusal := s.x.authorize(ctx, s.x.grant, s.x.rule, req)
	if refusal != nil {
		// What the call was sent with may still fetch its result.
		proof, refusal = s.proof.Again(req)
	}
	if refusal != nil {
		return nil, refusal
	}
	s.proof = proof
	s.proof.Secrets = slices.Concat(proof.Secrets, callSecrets)
	if err := s.dial(ctx); err != nil {
		return nil, err
	}
	// If ctx ended during the dial, it was the last connection that was hung up.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := req.Write(s.conn); err != nil {
		return nil, err
	}
	resp, err := s.readHead(req)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusOK && mediaType(resp.Header) == eventStream:
		return resp, nil
	// A server says 409 until it has noticed that the last connection is gone. After a 401 there is a new token.
	case resp.StatusCode >= http.StatusInternalServerError || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusConflict,
		resp.StatusCode == http.StatusUnauthorized && s.x.rule.Credential.UsesTokens():
		return nil, fmt.Errorf("status %d when asked to resume the call's stream", resp.StatusCode)
	}
	return nil, fmt.Errorf("%w (status %d)", errNotResumable, resp.StatusCode)
}
