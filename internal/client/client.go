// Package client calls hostd's API.
//
// A refusal by hostd is an *api.Problem. Any other error, such as an outage or
// an answer from some other server, has no code, so it is never mistaken for
// "not found". Calls have no time limit but their context's, since a capture
// or a long poll can rightly take minutes.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Client is safe for concurrent use.
type Client struct {
	Templates   Collection[api.Template, api.TemplateCreate, api.TemplateUpdate]
	Sessions    Collection[api.Session, api.SessionCreate, api.SessionUpdate]
	Checkpoints Collection[api.Checkpoint, api.CheckpointCreate, api.CheckpointUpdate]
	Policies    Collection[api.Policy, api.PolicyCreate, api.PolicyUpdate]
	Secrets     Collection[api.Secret, api.SecretCreate, api.SecretUpdate]
	Ledgers     Collection[api.Ledger, api.LedgerCreate, api.LedgerUpdate]
	Webhooks    Collection[api.Webhook, api.WebhookCreate, api.WebhookUpdate]

	// OnUnreadable is told of each object that a list leaves out because its record
	// cannot be read. If it is nil, such a list returns the rest along with an error.
	// Set it before the first call.
	OnUnreadable func(api.Unreadable)

	config       Config
	base, socket string
	http         *retryablehttp.Client
	// reached is set by the first connection that succeeds.
	reached atomic.Bool
}

// New checks config and connects to nothing. It does not read the environment:
// see FromEnv. An error lists the faulty settings in its Problem's Fields.
func New(config Config) (*Client, error) {
	config.Endpoint = cmp.Or(clean(config.Endpoint), DefaultEndpoint)
	config.Token = clean(config.Token)
	tokensProject, _ := api.ParseToken(config.Token)
	config.Project = cmp.Or(clean(config.Project), tokensProject, api.DefaultProject)

	var v api.Validator
	base, socket, err := parseEndpoint(strings.TrimRight(config.Endpoint, "/"))
	v.Nest("endpoint", err)
	roots, err := parseRoots(clean(config.CACert))
	v.Nest("ca_cert", err)
	v.Nest("project", api.ValidateName(config.Project))
	if strings.ContainsFunc(config.Token, unicode.IsControl) {
		v.Addf("token", "holds a line break or another control character")
	}
	if err := v.Err(); err != nil {
		return nil, err
	}

	c := &Client{config: config, base: base, socket: socket}
	c.http = c.newHTTP(roots)
	c.Templates.bind(c, "templates")
	c.Sessions.bind(c, "sessions")
	c.Checkpoints.bind(c, "checkpoints")
	c.Policies.bind(c, "policies")
	c.Secrets.bind(c, "secrets")
	c.Ledgers.bind(c, "ledgers")
	c.Webhooks.bind(c, "webhooks")
	return c, nil
}

// Endpoint is the hostd that c calls.
func (c *Client) Endpoint() string { return c.config.Endpoint }

// Project is the project that c acts in.
func (c *Client) Project() string { return c.config.Project }

// Close drops idle connections. The client stays usable.
func (c *Client) Close() { c.http.HTTPClient.CloseIdleConnections() }

// Info describes the hostd that answers.
func (c *Client) Info(ctx context.Context) (*api.Info, error) {
	info, err := get[api.Info](ctx, c, nil, "info")
	if err == nil && info.ClusterID == "" {
		return nil, c.notHostd("names no cluster")
	}
	return info, err
}

// request is one call, however many attempts it takes.
type request struct {
	method string
	// path is the segments after /v1, not yet escaped.
	path  []string
	query url.Values
	// body is sent as JSON, unless it is a stream.
	body any
	// attempts is filled in by do.
	attempts int
}

func get[T any](ctx context.Context, c *Client, query url.Values, path ...string) (*T, error) {
	return fetch[T](ctx, c, &request{method: http.MethodGet, path: path, query: query})
}

func post[T any](ctx context.Context, c *Client, body any, path ...string) (*T, error) {
	return fetch[T](ctx, c, &request{method: http.MethodPost, path: path, body: body})
}

func fetch[T any](ctx context.Context, c *Client, r *request) (*T, error) {
	var result T
	if err := c.do(ctx, r, &result); err != nil {
		return nil, err
	}
	return &result, nil
}

// do sends r and decodes the answer into result, which may be nil.
func (c *Client) do(ctx context.Context, r *request, result any) error {
	req, err := c.newRequest(ctx, r)
	if err != nil {
		return err
	}
	var body []byte
	// Reading here lets an answer that breaks off be retried like a lost one.
	req.SetResponseHandler(func(resp *http.Response) (err error) {
		body, err = io.ReadAll(resp.Body)
		return err
	})
	started := time.Now()
	resp, err := c.http.Do(req)
	call := Call{Method: r.method, Path: req.URL.Path, Attempts: r.attempts, Elapsed: time.Since(started)}
	if resp != nil {
		defer func() { _ = resp.Body.Close() }()
		call.Status = resp.StatusCode
	}
	if c.config.Trace != nil {
		c.config.Trace(ctx, call)
	}
	if err != nil {
		return c.explain(ctx, err)
	}
	if worthRetrying(resp.StatusCode) {
		// The handler is not given answers that asked for a retry.
		body, _ = io.ReadAll(resp.Body)
	}
	return c.decode(resp, body, result)
}

func (c *Client) newRequest(ctx context.Context, r *request) (*retryablehttp.Request, error) {
	target := c.base + "/v1"
	for _, segment := range r.path {
		// These would name some other route.
		if segment == "" || segment == "." || segment == ".." {
			return nil, api.Errorf(api.CodeInvalid, "%q is not a name or an ID", segment)
		}
		target += "/" + url.PathEscape(segment)
	}
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := retryablehttp.NewRequestWithContext(context.WithValue(ctx, attemptsKey{}, &r.attempts), r.method, target, nil)
	if err == nil {
		err = setBody(req, r.body)
	}
	if err != nil {
		return nil, fmt.Errorf("preparing %s %s: %w", r.method, target, err)
	}
	req.Header.Set("User-Agent", cmp.Or(c.config.UserAgent, "cairn"))
	req.Header.Set(api.HeaderProject, c.config.Project)
	if c.config.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.Token)
	}
	if r.method == http.MethodPost {
		req.Header.Set(api.HeaderIdempotencyKey, rand.Text())
	}
	return req, nil
}

func setBody(req *retryablehttp.Request, body any) error {
	switch body := body.(type) {
	case nil:
		return nil
	case stream:
		req.Header.Set("Content-Type", "application/octet-stream")
		// Each attempt has its own reader: the last may still be in use.
		err := req.SetBody(func() (io.Reader, error) { return body.open() })
		req.ContentLength = body.size
		return err
	default:
		text, err := json.Marshal(body)
		if err != nil {
			return err
		}
		req.Header.Set("Content-Type", "application/json")
		return req.SetBody(text)
	}
}

func (c *Client) decode(resp *http.Response, body []byte, result any) error {
	if resp.StatusCode >= http.StatusMultipleChoices {
		var p api.Problem
		isProblem := strings.HasPrefix(resp.Header.Get("Content-Type"), "application/problem+json")
		if isProblem && json.Unmarshal(body, &p) == nil && p.Code != "" {
			return &p
		}
		return c.notHostd(fmt.Sprintf("is %d %s, %.200q", resp.StatusCode, http.StatusText(resp.StatusCode), body))
	}
	if result == nil {
		return nil
	}
	if err := json.Unmarshal(body, result); err != nil {
		return c.notHostd(fmt.Sprintf("cannot be read (%v)", err))
	}
	return nil
}

func (c *Client) notHostd(fault string) error {
	return fmt.Errorf("the answer from %s %s: check that hostd is running at that endpoint", c.config.Endpoint, fault)
}
