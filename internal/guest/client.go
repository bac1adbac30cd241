package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// These bound what a guest, which is not trusted, can make hostd read.
const (
	maxHeaderBytes = 16 << 10
	maxReplyBytes  = 8 << 20
	// maxTokens bounds the items in a reply, which take far more room once parsed.
	maxTokens = 1 << 17
)

// Client calls one execution's agent. It is safe for concurrent use.
type Client struct {
	dial      func(context.Context, uint16) (net.Conn, error)
	transport *http.Transport
	abilities atomic.Pointer[[]Ability] // nil until the agent has said
}

// NewClient returns a client that reaches the guest's ports through dial.
func NewClient(dial func(ctx context.Context, port uint16) (net.Conn, error)) *Client {
	c := &Client{dial: dial}
	c.transport = &http.Transport{
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, Port) },
		DisableCompression:     true,
		MaxIdleConnsPerHost:    4,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	return c
}

// Close drops idle connections, which would keep the namespace alive.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// AwaitBoot returns once the agent accepts connections.
func (c *Client) AwaitBoot(ctx context.Context) error {
	const attempt = 200 * time.Millisecond
	for patience := attempt; ctx.Err() == nil; patience = min(patience+attempt/20, 5*time.Second) {
		// A fresh attempt beats TCP's own back-off while the guest has no network.
		trying, cancel := context.WithTimeout(ctx, patience)
		conn, err := c.dial(trying, Port)
		if err == nil {
			cancel()
			return conn.Close()
		}
		<-trying.Done()
		cancel()
	}
	return context.Cause(ctx)
}

// Sync returns once all that the guest has written is on its disk.
func (c *Client) Sync(ctx context.Context) error { return c.send(ctx, "POST", "/v1/sync", nil, nil) }

// Activity says what the guest is doing.
func (c *Client) Activity(ctx context.Context) (activity Activity, err error) {
	err = c.send(ctx, "GET", "/v1/activity", nil, &activity)
	return activity, err
}

// WriteFile makes or replaces a file, and the directories above it.
func (c *Client) WriteFile(ctx context.Context, path string, mode uint32, content io.Reader) error {
	query := url.Values{"path": {path}, "mode": {strconv.FormatUint(uint64(mode), 8)}}
	return c.send(ctx, "PUT", "/v1/files?"+query.Encode(), content, nil)
}

// Probe checks a port from inside the guest, where loopback listeners count too.
func (c *Client) Probe(ctx context.Context, ready api.Ready) error {
	return c.call(ctx, "POST", "/v1/probe", Ready(ready), nil)
}

func (c *Client) call(ctx context.Context, method, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.send(ctx, method, path, bytes.NewReader(body), reply)
}

func (c *Client) send(ctx context.Context, method, path string, body io.Reader, reply any) error {
	return c.receive(ctx, method, path, body, func(data []byte) error {
		if reply == nil {
			return nil
		}
		return parseJSON(data, reply)
	})
}

// parseJSON first counts the tokens, unless there are plainly few.
func parseJSON(data []byte, into any) error {
	if bytes.Count(data, []byte{','}) > maxTokens/2 {
		tokens := json.NewDecoder(bytes.NewReader(data))
		for count := 0; ; count++ {
			if _, err := tokens.Token(); err != nil {
				break
			}
			if count > maxTokens {
				return errors.New("its reply has too many items")
			}
		}
	}
	return json.Unmarshal(data, into)
}

func (c *Client) receive(ctx context.Context, method, path string, body io.Reader, parse func([]byte) error) error {
	resp, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err == nil {
		err = parse(data)
	}
	if err != nil {
		return noAnswer(ctx, err)
	}
	return nil
}

// open returns a successful answer, with its body unread.
func (c *Client) open(ctx context.Context, method, path string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://agent"+path, body)
	if err != nil {
		return nil, err
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, noAnswer(ctx, err)
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, refusal(resp)
	}
	return resp, nil
}

func noAnswer(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if _, explained := errors.AsType[*api.Problem](err); explained {
		return err
	}
	// A parser's error can quote all that it was given.
	return api.Errorf(api.CodeGuestFailed, "the guest's agent did not answer: %.500s", err.Error())
}

func refusal(resp *http.Response) error {
	var p struct {
		Code   api.Code `json:"code"`
		Detail string   `json:"detail"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxReplyBytes)).Decode(&p) != nil {
		return api.Errorf(api.CodeGuestFailed, "the guest's agent answered with status %d", resp.StatusCode)
	}
	return distrusted(Problem{Code: p.Code, Detail: p.Detail})
}

var guestCodes = []api.Code{
	api.CodeCannotRun, api.CodeInvalid, api.CodeWrongState,
	api.CodeFileNotFound, api.CodeWatchNotFound, api.CodeFileExists, api.CodeNotDirectory,
	api.CodeIsDirectory, api.CodeNotEmpty, api.CodePermissionDenied, api.CodeDiskFull,
}

// distrusted lets a guest choose its words, made printable, but few of the codes.
func distrusted(p Problem) error {
	if !slices.Contains(guestCodes, p.Code) {
		p.Code = api.CodeGuestFailed
	}
	return api.Errorf(p.Code, "%.2000s", strings.Map(func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return ' '
	}, p.Detail))
}
