package routes

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const signingKey = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"

func signingSecret(t *testing.T, c *client.Client) *api.Secret {
	return testhost.Must(c.Secrets.Create(t.Context(), api.SecretCreate{Value: signingKey}))(t)
}

// firstEvents reads a stream up to its first cursor that comes with no event.
func firstEvents(stream io.Reader) (text string) {
	for lines, last := bufio.NewScanner(stream), ""; lines.Scan(); last = lines.Text() {
		if lines.Text() == "" && strings.HasPrefix(last, "id: ") {
			break
		}
		text += lines.Text() + "\n"
	}
	return text
}

// eventList is safe for concurrent use.
type eventList struct {
	mu     sync.Mutex
	events []api.Event
}

func (l *eventList) add(e api.Event) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, e)
	return len(l.events)
}

func (l *eventList) names() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		names = append(names, e.ObjectName)
	}
	return names
}

func TestNoEventIsLostWhileTheReceiverIsDownOrHostdIsKilled(t *testing.T) {
	h := testhost.Start(t)
	verifier := testhost.Must(standardwebhooks.NewWebhook(signingKey))(t)
	var (
		received, followed eventList
		up                 atomic.Bool
	)
	killed := make(chan struct{})
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var e api.Event
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Verify(body, r.Header); err != nil || json.Unmarshal(body, &e) != nil || e.ID != r.Header.Get("webhook-id") {
			t.Errorf("%s does not verify: %v", body, err)
		}
		if !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if received.add(e) == 4 {
			h.Stop(syscall.SIGKILL)
			close(killed)
		}
	}))
	t.Cleanup(receiver.Close)
	cairn := func(args ...string) []byte {
		return testhost.Must(exec.CommandContext(t.Context(), h.Bin("cairn"), append(args, "--endpoint", h.Endpoint)...).Output())(t)
	}
	cairn("webhook", "create", "hook", "--url", receiver.URL, "--secret", signingSecret(t, h.Client).Name, "--event", "ledger.*,policy.created")
	filter := api.EventFilter{Types: []string{"policy.created"}}
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		err := h.Client.FollowEvents(t.Context(), filter, func(e api.Event) error { followed.add(e); return nil })
		if t.Context().Err() == nil {
			t.Errorf("following ended: %v", err)
		}
	})
	var want []string
	create := func(count int) {
		for range count {
			want = append(want, fmt.Sprint("p", len(want)))
			testhost.Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{Naming: api.Naming{Name: want[len(want)-1]}}))(t)
		}
	}
	hook := func() *api.Webhook { return testhost.Must(h.Client.Webhooks.Get(t.Context(), "hook"))(t) }

	create(8)
	testhost.Eventually(t, "the webhook shows its trouble", func() bool { return strings.Contains(hook().LastError, "503") && hook().Backlog >= 8 })
	testhost.Eventually(t, "the follower has caught up", func() bool { return len(followed.names()) == 8 })
	up.Store(true)
	testhost.Eventually(t, "deliveries resume", func() bool { return len(received.names()) == 4 })
	<-killed
	h.Restart(t)
	create(2)
	testhost.Eventually(t, "all arrive", func() bool { return len(received.names()) > 10 && len(followed.names()) >= 10 && hook().Backlog == 0 })
	// The fourth was taken as hostd died, so it comes again.
	if got := received.names(); !slices.Equal(got, slices.Insert(slices.Clone(want), 3, want[3])) || hook().LastError != "" {
		t.Errorf("the receiver got %v, and the webhook is %+v", got, hook())
	}
	if got := followed.names(); !slices.Equal(got, want) {
		t.Errorf("the follower got %v", got)
	}
	if metrics := h.Metrics(t); !strings.Contains(metrics, `cairn_webhook_backlog{project="default",webhook="hook"} 0`) || !strings.Contains(metrics, `cairn_events_total{type="policy.created"} 2`) {
		t.Errorf("the metrics lack the backlog or the events:\n%s", metrics)
	}

	var listed []api.Event
	if err := json.Unmarshal(cairn("events", "--json", "--since", followed.events[7].Cursor), &listed); err != nil {
		t.Fatal(err)
	}
	if len(listed) != 2 || listed[0].ID != followed.events[8].ID || !strings.HasPrefix(listed[0].Actor, "user:") {
		t.Errorf("cairn events gave %+v", listed)
	}
}

func TestASessionsEventsNameTheTokenBehindThem(t *testing.T) {
	r, ctx := newRemote(t), t.Context()
	c := r.as(t, r.token(t, "audited", api.TokenCreate{Naming: api.Naming{Name: "ci"}, Role: api.RoleWrite}))
	s := start(t, c, api.SessionCreate{Naming: api.Naming{Name: "agent"}, TemplateID: r.sharedTemplate(t).ID, Env: map[string]string{"KEY": "hunter2"}})
	checkpoint := testhost.Must(c.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: s.ID}))(t)
	testhost.Must(c.Restore(ctx, s.ID, api.RestoreCreate{CheckpointID: checkpoint.ID, Discard: true}))(t)
	if err := c.Sessions.Purge(ctx, s.ID); err != nil {
		t.Fatal(err)
	}
	found := testhost.Must(c.Events(ctx, api.EventFilter{Object: s.ID}))(t)
	var got []string
	for _, e := range found {
		got = append(got, e.Type)
		if e.Actor != "token:audited/ci" || strings.Contains(fmt.Sprint(e), "hunter2") {
			t.Errorf("got %+v", e)
		}
	}
	if want := []string{"session.created", "session.running", "checkpoint.created", "session.rolled_back", "session.running", "session.deleted"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyAdminsLearnOfTokensAndOfTheCluster(t *testing.T) {
	r, ctx := newRemote(t), t.Context()
	token := r.token(t, "guarded", api.TokenCreate{Role: api.RoleWrite})
	writer, admin := r.as(t, token), r.as(t, r.token(t, "guarded", api.TokenCreate{Role: api.RoleAdmin}))
	if seen := testhost.Must(writer.Events(ctx, api.EventFilter{}))(t); len(seen) != 0 {
		t.Errorf("a writer sees %v", seen)
	}
	if seen := testhost.Must(admin.Events(ctx, api.EventFilter{}))(t); len(seen) != 2 {
		t.Errorf("an admin sees %v", seen)
	}
	_, err := admin.Events(ctx, api.EventFilter{Cluster: true})
	wantCode(t, "the cluster's log", err, api.CodeForbidden)
	_, err = admin.Events(ctx, api.EventFilter{Types: []string{"session.exploded"}})
	wantCode(t, "an unknown type", err, api.CodeInvalid)
	wantCode(t, "another log's cursor", admin.FollowEvents(ctx, api.EventFilter{Since: "1-abcdefgh"}, nil), api.CodeCursorLost)
	hook := api.WebhookCreate{URL: "http://127.0.0.1:9", SecretID: signingSecret(t, writer).ID, Events: []string{"token.*"}}
	_, err = writer.Webhooks.Create(ctx, hook)
	wantCode(t, "a webhook for tokens", err, api.CodeForbidden)
	hook.Events, hook.Cluster = nil, true
	_, err = admin.Webhooks.Create(ctx, hook)
	wantCode(t, "a webhook for the cluster", err, api.CodeForbidden)

	err = writer.FollowEvents(ctx, api.EventFilter{}, func(e api.Event) error {
		if e.ObjectID != hook.SecretID {
			return fmt.Errorf("a revoked token got %v", e)
		}
		if err := admin.RevokeToken(ctx, token.ID); err != nil {
			return err
		}
		signingSecret(t, admin)
		return nil
	})
	wantCode(t, "a stream whose token was revoked", err, api.CodeUnauthenticated)
}
