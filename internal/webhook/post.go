package webhook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

const (
	postTimeout    = 30 * time.Second
	maxAnswerBytes = 64 << 10
)

// newClient uses no proxy, which would get round the dialer's guard.
func newClient(dialer *upstream.Dialer) *http.Client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		host, digits, err := net.SplitHostPort(address)
		port, portErr := strconv.ParseUint(digits, 10, 16)
		if err := errors.Join(err, portErr); err != nil {
			return nil, err
		}
		return dialer.Connect(ctx, upstream.Target{Host: host, Port: uint16(port)})
	}
	return &http.Client{
		Timeout:       postTimeout,
		Transport:     &http.Transport{DialContext: dial, TLSHandshakeTimeout: postTimeout, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// post makes one attempt.
func post(ctx context.Context, client *http.Client, to string, signer *standardwebhooks.Webhook, e api.Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(e.ID, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to, bytes.NewReader(body))
	if err != nil {
		return explain(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "cairn-hostd")
	req.Header.Set(standardwebhooks.HeaderWebhookID, e.ID)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	resp, err := client.Do(req)
	if err != nil {
		return explain(err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, maxAnswerBytes) // only so that the connection can be used again
	switch resp.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("the receiver answered %d, and redirects are not followed: give the final URL", resp.StatusCode)
	}
	return fmt.Errorf("the receiver answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
}

// explain leaves out the URL, which may hold a key.
func explain(err error) error {
	if errors.Is(err, upstream.ErrPrivate) {
		return errors.New("the URL leads to a private address: allow its range with hostd's --allow-private-egress")
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	return fmt.Errorf("the receiver gave no answer: %.200s", err.Error())
}
