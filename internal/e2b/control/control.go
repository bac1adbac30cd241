// Package control is E2B's control API: it creates, lists, pauses and ends
// sandboxes. It does everything through Cairn's API, with the caller's token.
package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

const (
	maxBodyBytes    = 2 << 20
	bodyReadTimeout = time.Minute
	// tidyTimeout bounds clearing up after a caller who may have gone.
	tidyTimeout = 2 * time.Minute
)

// call is one request, and a client with its sender's rights.
type call struct {
	w         http.ResponseWriter
	r         *http.Request
	ctx       context.Context
	client    *client.Client
	cairn     sandbox.Cairn
	directory *sandbox.Directory
}

// New returns the API's handler.
func New(cairn sandbox.Cairn, directory *sandbox.Directory) http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(call) error{
		"POST /sandboxes":                 call.create,
		"POST /v2/sandboxes":              call.create,
		"GET /sandboxes":                  call.listRunning,
		"GET /v2/sandboxes":               call.list,
		"GET /sandboxes/{id}":             call.describe,
		"DELETE /sandboxes/{id}":          call.kill,
		"POST /sandboxes/{id}/timeout":    call.setTimeout,
		"POST /sandboxes/{id}/pause":      call.pause,
		"POST /sandboxes/{id}/connect":    call.connect,
		"POST /v2/sandboxes/{id}/connect": call.connect,
		"PUT /sandboxes/{id}/network":     call.setNetwork,
		"GET /sandboxes/{id}/metrics":     call.metrics,
		"POST /sandboxes/{id}/fork":       call.fork,
		"POST /sandboxes/{id}/snapshots":  call.snapshot,
		"GET /snapshots":                  call.listSnapshots,
		"DELETE /templates/{id}":          call.deleteSnapshot,
		"GET /sandboxes/metrics":          call.unsupported,
		"/":                               call.unsupported,
	} {
		mux.Handle(pattern, sandbox.Handler(func(w http.ResponseWriter, r *http.Request) error {
			token := r.Header.Get("X-API-Key")
			if _, id := api.ParseToken(token); id == "" {
				return api.Errorf(api.CodeUnauthenticated, "E2B_API_KEY must be a Cairn token: make one with `cairn token create --role write`")
			}
			c, err := cairn.As(token)
			if err != nil {
				return err
			}
			return serve(call{w: w, r: r, ctx: r.Context(), client: c, cairn: cairn, directory: directory})
		}))
	}
	return mux
}

func (c call) unsupported() error { return sandbox.Unsupported(c.r) }

// decode takes no body as an empty one. It refuses a field that it does not know, which would otherwise have no effect.
func (c call) decode(body any) error {
	limits := http.NewResponseController(c.w)
	_ = limits.SetReadDeadline(time.Now().Add(bodyReadTimeout)) // the connection has closed
	text, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return api.Errorf(api.CodeTooLarge, "the request's body is over %d bytes", maxBodyBytes)
	}
	if err == nil {
		_ = limits.SetReadDeadline(time.Time{})
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(body)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return api.Errorf(api.CodeInvalid, "the request is malformed, or has an option that Cairn does not support: %.200v", err)
	}
	return nil
}

// find returns the sandbox that the path names, having decoded body unless that is nil.
func (c call) find(body any) (*api.Session, error) {
	id := c.r.PathValue("id")
	sessionID, err := sandbox.SessionID(id)
	if err != nil {
		return nil, err
	}
	s, err := c.client.Sessions.Get(c.ctx, sessionID)
	if api.HasCode(err, api.CodeNotFound) || err == nil && sandbox.StateOf(s) == sandbox.Gone {
		return nil, sandbox.NotFound(id)
	}
	if err == nil && body != nil {
		err = c.decode(body)
	}
	return s, err
}

// done answers a request that has no result.
func (c call) done(err error) error {
	if err == nil {
		c.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// tidy clears up an object even if the caller has gone.
func (c call) tidy(undo func(context.Context, string) error, id string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), tidyTimeout)
	defer cancel()
	return undo(ctx, id)
}
