package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Together these ride out half a minute, enough for hostd to restart.
const (
	retryMax     = 14
	retryWaitMin = 100 * time.Millisecond
	retryWaitMax = 3 * time.Second
)

// attemptsKey holds an *int that counts a request's attempts.
type attemptsKey struct{}

func (c *Client) newHTTP(roots *x509.CertPool) *retryablehttp.Client {
	transport := &http.Transport{
		DialContext:         c.dial,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     30 * time.Second,
		MaxIdleConnsPerHost: 16,
	}
	if c.socket == "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport: cmp.Or(c.config.Transport, inCallersTrace(transport)),
			// hostd never redirects, and following could carry a secret elsewhere.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     retryMax,
		RetryWaitMin: retryWaitMin,
		RetryWaitMax: retryWaitMax,
		Backoff:      retryablehttp.DefaultBackoff,
		CheckRetry:   c.checkRetry,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		RequestLogHook: func(_ retryablehttp.Logger, req *http.Request, _ int) {
			if attempts, ok := req.Context().Value(attemptsKey{}).(*int); ok {
				*attempts++
			}
		},
	}
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if c.socket != "" {
		network, address = "unix", c.socket
	}
	conn, err := (&net.Dialer{Timeout: 15 * time.Second}).DialContext(ctx, network, address)
	if err == nil {
		c.reached.Store(true)
	}
	return conn, err
}

// checkRetry gives up at once on a hostd that was never there, which is a
// mistake to report, but waits for one that has gone away, which is a restart.
func (c *Client) checkRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	switch {
	case ctx.Err() != nil:
		return false, ctx.Err()
	case err == nil:
		return worthRetrying(resp.StatusCode), nil
	}
	lasting := untrusted(err) || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, fs.ErrPermission)
	return c.reached.Load() && !lasting, nil
}

func worthRetrying(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// explain adds the way out to a failure to get any answer.
func (c *Client) explain(ctx context.Context, err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	endpoint := c.config.Endpoint
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("stopped waiting for hostd at %s: %w", endpoint, context.Cause(ctx))
	case untrusted(err):
		return fmt.Errorf("cannot trust hostd at %s (%w): give its CA certificate as ca_cert or %s", endpoint, err, EnvCACert)
	case op == nil || op.Op != "dial":
		return fmt.Errorf("the connection to hostd at %s failed: %w", endpoint, err)
	case c.socket != "" && errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot use hostd's socket %s (%w): join the cairn group with `sudo usermod -aG cairn $USER`, then log in again", c.socket, op.Err)
	default:
		return fmt.Errorf("cannot reach hostd at %s (%w): start it with `sudo hostd serve`, or set %s to one that is running", endpoint, op.Err, EnvEndpoint)
	}
}
