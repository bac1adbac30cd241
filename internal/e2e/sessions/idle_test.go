package sessions

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func current(t *testing.T, h *testhost.Host, s *api.Session) *api.Session {
	t.Helper()
	return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t)
}

func awaitState(t *testing.T, h *testhost.Host, s *api.Session, state api.SessionState) *api.Session {
	t.Helper()
	testhost.Eventually(t, "the session is "+string(state), func() bool { return current(t, h, s).State == state })
	return current(t, h, s)
}

func setIdleTimeout(t *testing.T, h *testhost.Host, s *api.Session, timeout api.Duration) {
	t.Helper()
	testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{IdleTimeout: &timeout}))(t)
}

func TestIdleSessionHoldsNoProcessAndManyCommandsWakeItOnce(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, Limits: api.Limits{IdleTimeout: "1s"}})
	h.Sh(t, s, "echo remembered > /dev/shm/note; sleep 9999 &")
	idle := awaitState(t, h, s, api.SessionIdle)
	testhost.Eventually(t, "nothing of the VM is left", func() bool { return len(h.Traces()) == 0 })

	// Reading about it wakes nothing.
	c := h.Checkpoint(t, s)
	testhost.Must(h.Client.Drift(t.Context(), c.ID))(t)
	setIdleTimeout(t, h, s, "1h")
	if now := current(t, h, s); now.State != api.SessionIdle || now.DesiredState != api.DesiredActive {
		t.Fatalf("the session is %s, and should be %s", now.State, now.DesiredState)
	}

	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if code, err := h.Client.Run(t.Context(), s.ID, api.CommandCreate{Command: []string{"test", "-s", "/dev/shm/note"}}, client.Stdio{}); code != 0 || err != nil {
				t.Errorf("exit code %d, %v", code, err)
			}
		})
	}
	all.Wait()
	if woken := current(t, h, s); woken.Epoch != idle.Epoch+1 {
		t.Errorf("it was woken %d times", woken.Epoch-idle.Epoch)
	}
}

// Each kind of work outlasts several time-outs. A pause would end the execution.
func TestSilentWorkIsNotTakenForIdle(t *testing.T) {
	h := testhost.Shared(t)
	var asked atomic.Bool
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked.Store(true)
		time.Sleep(4 * time.Second)
	}))
	defer slow.Close()
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"model": {Host: "model.test", ConnectTo: slow.Listener.Addr().String()},
	})})
	for name, c := range map[string]api.CommandCreate{
		"a detached command that sleeps":  {Command: []string{"sh", "-c", "sleep 4; echo done > /dev/shm/result"}, Detach: true},
		"a background process that works": {Command: []string{"sh", "-c", "(timeout 4 sh -c 'while :; do :; done'; echo done > /dev/shm/result) &"}},
		"a background process that waits for an answer": {
			Command: []string{"sh", "-c", "(wget -qO- http://model.test/ && echo done > /dev/shm/result) &"},
		},
	} {
		setIdleTimeout(t, h, s, "")
		h.Sh(t, s, "rm -f /dev/shm/result")
		testhost.Must(h.Client.StartCommand(t.Context(), s.ID, c))(t)
		if strings.Contains(c.Command[2], "wget") {
			testhost.Eventually(t, "the request has arrived", asked.Load)
		}
		setIdleTimeout(t, h, s, "1s")
		awaitState(t, h, s, api.SessionIdle)
		if out, _ := h.Try(t, s, "cat /dev/shm/result"); out != "done" {
			t.Errorf("%s was paused before it finished: %s", name, out)
		}
	}
}

func TestExpiryFollowsOnDestroyAndFreesWhatTheSessionUsed(t *testing.T) {
	h := testhost.Shared(t)
	policy := h.Policy(t, nil)
	kept := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, PolicyID: policy})
	h.Sh(t, kept, "echo last words > /dev/shm/note")
	if err := h.Client.Policies.Delete(t.Context(), *policy); !api.HasCode(err, api.CodeInUse) {
		t.Errorf("deleting a live session's policy: %v", err)
	}
	testhost.Must(h.Client.Sessions.Update(t.Context(), kept.ID, api.SessionUpdate{TTL: new(api.Duration("1s"))}))(t)
	purged := h.Session(t, api.SessionCreate{
		TemplateID: h.Builtin(t).ID, DesiredState: api.DesiredSuspended, Limits: api.Limits{TTL: "1s", OnDestroy: api.OnDestroyPurge},
	})
	awaitState(t, h, kept, api.SessionExpired)
	awaitState(t, h, purged, api.SessionExpired)
	testhost.Eventually(t, "nothing of the VM is left", func() bool { return len(h.Traces()) == 0 })

	if _, err := h.Client.StartCommand(t.Context(), kept.ID, api.CommandCreate{Command: []string{"true"}}); !api.HasCode(err, api.CodeWrongState) {
		t.Errorf("a command in an expired session: %v", err)
	}
	if err := h.Client.Policies.Delete(t.Context(), *policy); err != nil {
		t.Errorf("deleting an expired session's policy: %v", err)
	}
	if _, err := h.Client.Undelete(t.Context(), purged.Name); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("a purged session is in the trash: %v", err)
	}
	last := testhost.Must(h.Client.Undelete(t.Context(), kept.Name))(t)
	if got := h.Sh(t, h.Fork(t, last), "cat /dev/shm/note"); got != "last words" {
		t.Errorf("the last checkpoint holds %q", got)
	}
}
