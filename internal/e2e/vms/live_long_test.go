//go:build long

package vms

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

func TestLongLiveForkIsDurableOrLostAfterACrash(t *testing.T) {
	h := testhost.Start(t)
	parent := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	h.Sh(t, parent, note("parent"))
	holdsNothing := func(t *testing.T) {
		testhost.Eventually(t, "the pager holds no capture", func() bool {
			holds, err := pager.NewClient(filepath.Join(h.DataDir, "pager")).Holds(t.Context())
			return err == nil && len(holds) == 0
		})
	}

	t.Run("hostd, before the capture is recorded", func(t *testing.T) {
		h.Env = []string{"CAIRN_FAILPOINTS=fork.held"}
		h.Restart(t)
		h.Env = nil
		if _, err := forkOnce(t, h, parent, "held"); err == nil {
			t.Fatal("hostd did not die")
		}
		h.Restart(t)
		holdsNothing(t)
	})
	t.Run("hostd, before its forks are recorded, with retries", func(t *testing.T) {
		h.Env = []string{"CAIRN_FAILPOINTS=create.recorded"}
		h.Restart(t)
		h.Env = nil
		if _, err := forkOnce(t, h, parent, "retried"); err == nil {
			t.Fatal("hostd did not die")
		}
		h.Restart(t)
		first, again := testhost.Must(forkOnce(t, h, parent, "retried"))(t), testhost.Must(forkOnce(t, h, parent, "retried"))(t)
		equal(t, "the sessions", len(testhost.Must(h.Client.Sessions.List(t.Context()))(t)), 3)
		equal(t, "the forks", len(first.Sessions), 2)
		for i, s := range first.Sessions {
			equal(t, "a fork of the retry", again.Sessions[i].ID, s.ID)
			equal(t, "its notes", h.Sh(t, &s, readNotes), "parent parent")
			if err := h.Client.Sessions.Purge(t.Context(), s.ID); err != nil {
				t.Fatal(err)
			}
		}
	})

	h.Sh(t, parent, note("again"))
	open := h.ShutStore(t)
	kept := h.ForkLive(t, parent, "kept", 0)[0]
	h.Stop(syscall.SIGKILL)
	h.Restart(t)
	equal(t, "the notes after hostd's crash", h.Sh(t, kept, readNotes+"; "+note("kept")), "again again")
	equal(t, "the durability", latest(t, h, kept).Durability, api.DurabilityPending)
	open()
	testhost.Must(awaitDurable(t, h, kept))(t)

	open = h.ShutStore(t)
	lost := h.ForkLive(t, parent, "lost", 0)[0]
	h.PowerOff(t)
	open()
	h.Restart(t)
	_, err := awaitDurable(t, h, lost)
	refused(t, err, api.CodeHostNotReady, "lost before it was durable")
	equal(t, "the lost fork's state", latest(t, h, lost).State, api.SessionFailed)
	h.Desire(t, kept, api.DesiredActive)
	equal(t, "the durable fork's disk", h.Sh(t, kept, "cat /note"), "kept")

	resting := h.ForkLive(t, h.Desire(t, kept, api.DesiredSuspended), "of-resting", 0)[0]
	equal(t, "a fork of a session at rest", h.Sh(t, resting, "cat /note")+string(resting.Durability), "kept")
	for _, s := range []*api.Session{parent, kept, resting} {
		if err := h.Client.Sessions.Purge(t.Context(), s.ID); err != nil {
			t.Fatal(err)
		}
	}
	holdsNothing(t)
	testhost.Eventually(t, "nothing is left", func() bool {
		return len(h.Traces()) == 0 && len(testhost.Must(h.Client.Checkpoints.List(t.Context()))(t)) == 0
	})
}

// forkOnce asks for two forks, with name as the Idempotency-Key, and without the client's retries.
func forkOnce(t *testing.T, h *testhost.Host, s *api.Session, name string) (forks api.Forks, _ error) {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(h.Endpoint, "unix://"))
	}}
	body := strings.NewReader(`{"name":"` + name + `","count":2}`)
	req := testhost.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://localhost/v1/sessions/"+s.ID+"/forks", body))(t)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(api.HeaderIdempotencyKey, name)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return forks, err
	}
	defer resp.Body.Close()
	equal(t, "the status", resp.StatusCode, http.StatusCreated)
	return forks, json.NewDecoder(resp.Body).Decode(&forks)
}
