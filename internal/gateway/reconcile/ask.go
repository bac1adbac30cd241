package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

const (
	askTimeout     = 30 * time.Second
	maxHeadBytes   = 64 << 10
	maxAnswerBytes = 1 << 20
)

// ask makes the lookup at an origin, as a guest's read would be made. The answer is whole, and has no secret.
func (l *lookup) ask(ctx context.Context, h *gate.Host, g *gate.Grant, rule *policy.Rule, origin string) (*api.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	req, err := l.request(ctx, rule, origin)
	if err != nil {
		return nil, err
	}
	proof, refusal := g.Authorize(ctx, rule, req)
	if refusal != nil {
		return nil, errors.New(refusal.Message)
	}
	// Unlike a Client, a Transport follows no redirect, and puts no URL in its errors.
	resp, err := transport(h, g, rule, req.URL.Hostname()).RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("the service gave no answer: %s", proof.Secrets.String(gate.Cause(err)))
	}
	defer resp.Body.Close()
	proof.Answered(resp.StatusCode)
	body, err := io.ReadAll(io.LimitReader(proof.Secrets.Reader(resp.Body), maxAnswerBytes+1))
	if err != nil {
		return nil, fmt.Errorf("the answer broke off: %s", proof.Secrets.String(gate.Cause(err)))
	}
	if len(body) > maxAnswerBytes {
		return nil, fmt.Errorf("the answer is over %d MiB: narrow the lookup", maxAnswerBytes>>20)
	}
	proof.Secrets.Header(resp.Header)
	answer := &api.Response{Status: resp.StatusCode, Header: resp.Header, Body: body}
	if failure := rule.Judge(req, answer); failure.State != "" {
		return nil, errors.New(failure.Detail)
	}
	return answer, nil
}

func (l *lookup) request(ctx context.Context, rule *policy.Rule, origin string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, origin+l.Target, nil)
	if err != nil {
		return nil, errors.New("the lookup is not a URL") // err would quote the write's fields
	}
	maps.Copy(req.Header, l.Header)
	req.Header.Set("Accept", cmp.Or(req.Header.Get("Accept"), "application/json"))
	req.Header.Set("Cache-Control", "no-cache")
	req.Header.Set("User-Agent", "cairn-reconciler")
	if c := rule.Credential; c != nil && req.URL.Scheme != "https" && !c.AllowPlaintext {
		return nil, fmt.Errorf("rule %q sends its credential only over TLS, and the write did not use that", rule.Name)
	}
	if rule.Classify(req, nil).Kind != policy.Read {
		return nil, fmt.Errorf("rule %q does not treat the lookup as a read: give it a route that does", rule.Name)
	}
	return req, nil
}

// transport carries one request.
func transport(h *gate.Host, g *gate.Grant, rule *policy.Rule, host string) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			_, port := gate.SplitAddress(address)
			return h.Dial(ctx, rule, host, port)
		},
		TLSClientConfig: g.TLSConfig(rule, host, "http/1.1"), TLSHandshakeTimeout: askTimeout,
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeadBytes,
	}
}
