package console

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// typeAndLeave returns why reading stopped, when nothing takes the input.
func typeAndLeave(t *testing.T, typed *typeahead, messages ...string) error {
	stopped := make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if err == nil {
			defer func() { _ = conn.CloseNow() }()
			conn.SetReadLimit(maxTypeahead)
			err = typed.fill(t.Context(), conn, nil)
		}
		stopped <- err
	}))
	defer server.Close()
	conn, _, err := websocket.Dial(t.Context(), server.URL, nil) //nolint:bodyclose // the connection owns it
	if err != nil {
		t.Fatal(err)
	}
	for _, message := range messages {
		if err := conn.Write(t.Context(), websocket.MessageBinary, []byte(message)); err != nil {
			t.Fatal(err)
		}
	}
	_ = conn.Close(websocket.StatusGoingAway, "") // the server may have hung up first
	return <-stopped
}

func TestClosedTerminalIsNoticedThoughItsShellReadsNothing(t *testing.T) {
	typed := newTypeahead(t.Context())
	if err := typeAndLeave(t, typed, "one ", "two"); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Fatalf("reading stopped with %v", err)
	}
	if got, err := io.ReadAll(io.LimitReader(typed, 7)); string(got) != "one two" {
		t.Errorf("the shell would read %q, %v", got, err)
	}
}

func TestInputThatWaitsForAShellIsLimited(t *testing.T) {
	if err := typeAndLeave(t, newTypeahead(t.Context()), strings.Repeat("x", maxTypeahead), "x"); !errors.Is(err, errTypeahead) {
		t.Errorf("reading stopped with %v", err)
	}
}
