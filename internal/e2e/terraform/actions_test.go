package terraform

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// actionBlock takes arguments with " ; " between them.
func actionBlock(kind, name, session, arguments string) string {
	return fmt.Sprintf("action \"cairn_%s\" %q {\n config {\n session_id = %q\n %s\n }\n}\n", kind, name, session, strings.ReplaceAll(arguments, " ; ", "\n"))
}

func invoke(action string) []string { return apply("-invoke=action.cairn_" + action) }

// loseFirstReplies drops hostd's first answer to each POST, so that the provider sends it again.
func (w *workspace) loseFirstReplies(h *testhost.Host) (dropped *atomic.Int32) {
	var seen sync.Map
	dropped = new(atomic.Int32)
	w.env = append(w.env, "CAIRN_ENDPOINT="+proxy(w.t, h, func(resp *http.Response) {
		if _, again := seen.LoadOrStore(resp.Request.Header.Get(api.HeaderIdempotencyKey), true); !again {
			dropped.Add(1)
			resp.Body.Close()
			panic(http.ErrAbortHandler)
		}
	}))
	return dropped
}

func TestActionsHappenOnceForEachInvocationThoughRepliesAreLost(t *testing.T) {
	h := shared(t)
	s, w := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID}), newWorkspace(t, h).newest()
	dropped := w.loseFirstReplies(h)
	marks := func(want string) {
		t.Helper()
		if got := h.Sh(t, s, "cat /dev/shm/marks"); got != want {
			t.Fatalf("the guest has the marks %q, want %q", got, want)
		}
	}
	w.write("main.tf", actionBlock("exec", "mark", s.Name, `command = ["sh", "-c", "printf $M >> /dev/shm/marks; echo marked"] ; env = { M = "x" } ; show_output = true`)+
		actionBlock("checkpoint", "save", s.ID, `name = "by-action"`)+
		actionBlock("restore", "back", s.ID, `checkpoint_id = "by-action"`)+
		actionBlock("restore", "once", s.ID, `checkpoint_id = "by-action" ; request_id = "by-action"`)+`
resource "terraform_data" "release" {
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.cairn_exec.mark, action.cairn_checkpoint.save]
    }
  }
}`)
	w.run(0, apply(), "stdout: marked", "exited with 0", "Checkpoint by-action", "is stored")
	marks("x")
	if all := testhost.Must(h.Client.Checkpoints.Find(t.Context(), client.Filter{Session: s.ID}))(t); len(all) != 1 {
		t.Errorf("the session has %d checkpoints, want 1", len(all))
	}
	w.run(0, invoke("exec.mark"))
	marks("xx")
	w.run(0, invoke("restore.back"), "Rolled back", "in the trash")
	marks("x")
	if left := testhost.Must(h.Client.Checkpoints.Find(t.Context(), client.Filter{Session: s.ID, Deleted: true}))(t); len(left) != 1 {
		t.Errorf("one rollback left %d safety checkpoints", len(left))
	}
	w.run(0, invoke("restore.once"), "Rolled back")
	h.Sh(t, s, "printf y >> /dev/shm/marks")
	w.run(0, invoke("restore.once"), "Nothing was rolled back")
	marks("xy")
	if dropped.Load() != 6 {
		t.Errorf("%d replies were dropped, want one for each of 6 invocations", dropped.Load())
	}
}

func TestACommandThatFailsOrIsCutShortFailsItsAction(t *testing.T) {
	h := shared(t)
	s, w := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID}), newWorkspace(t, h).newest()
	w.write("main.tf", actionBlock("exec", "fails", s.ID, `command = ["sh", "-c", "echo no disk >&2; exit 3"]`)+
		actionBlock("exec", "slow", s.ID, `command = ["sleep", "1000"] ; timeouts { invoke = "1s" }`)+
		actionBlock("exec", "endless", s.ID, `command = ["sleep", "1000"]`))
	running := func() (n int) {
		for _, command := range testhost.Must(h.Client.Commands(t.Context(), s.ID))(t) {
			if command.ExitCode == nil {
				n++
			}
		}
		return n
	}
	w.run(1, invoke("exec.fails"), "exited with 3", "no disk")
	w.run(1, invoke("exec.slow"), "raise invoke in the timeouts block")
	testhost.Eventually(t, "the slow command has been killed", func() bool { return running() == 0 })

	applying := w.command(invoke("exec.endless")...)
	must(t, applying.Start())
	testhost.Eventually(t, "the command runs", func() bool { return running() == 1 })
	must(t, applying.Process.Signal(os.Interrupt))
	if applying.Wait() == nil {
		t.Error("the interrupted action succeeded")
	}
	testhost.Eventually(t, "the interrupted command has been killed", func() bool { return running() == 0 })
}

func TestAStoppedPromotionFailsItsActionAndTheNextCarriesOn(t *testing.T) {
	h := shared(t)
	var first, second atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/first" {
			first.Add(1)
		} else if second.Add(1) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	t.Cleanup(service.Close)
	policy := h.Policy(t, map[string]api.EgressRule{"shop": {Host: "shop.test", ConnectTo: service.Listener.Addr().String()}})
	s := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID, PolicyID: policy, Writes: api.WritesStaged})
	h.Sh(t, s, "wget -qO- --post-data=1 http://shop.test/first && wget -qO- --post-data=2 http://shop.test/second")
	w := newWorkspace(t, h).newest()
	w.write("main.tf", actionBlock("promote", "trial", s.ID, "dry_run = true")+actionBlock("promote", "real", s.ID, ""))
	reached := func(want string) {
		t.Helper()
		if got := fmt.Sprint(first.Load(), second.Load()); got != want {
			t.Fatalf("the service got the two writes %s times, want %s", got, want)
		}
	}
	w.run(0, invoke("promote.trial"), "1 of 2", "/first", "2 of 2", "/second", "Nothing was sent")
	reached("0 0")
	w.run(1, invoke("promote.real"), "stopped, having sent 1", "Invoke the action again")
	reached("1 1")
	w.loseFirstReplies(h)
	w.run(0, invoke("promote.real"), "now writes directly")
	reached("1 2")
}

func TestAMistakeInAnActionIsFoundBeforeApply(t *testing.T) {
	w := newWorkspace(t, shared(t)).newest()
	w.write("main.tf", actionBlock("checkpoint", "c", "s", `name = "no good"`)+
		actionBlock("exec", "e", "s", `command = ["true"] ; allowed_exit_codes = [256]`)+
		actionBlock("restore", "r", "s", fmt.Sprintf(`checkpoint_id = "c" ; request_id = %q`, strings.Repeat("x", 257)))+
		actionBlock("promote", "p", "s", `timeouts { invoke = "soon" }`))
	out := w.run(1, []string{"validate"})
	for _, want := range []string{`"no good" is not a valid name`, "between 0 and 255", "request_id: is longer than 256 bytes", "Invalid Attribute Value Time Duration"} {
		if !says(want).MatchString(out) {
			t.Errorf("nothing says %s in:\n%s", want, out)
		}
	}
}
