package hosts

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// crasher kills hostd in the middle of operations, and checks what they left.
type crasher struct {
	t         *testing.T
	h         *testhost.Host
	random    *rand.Rand
	session   *api.Session
	policyID  *string
	payer     *payer
	payersVMM int
	// acknowledged holds each checkpoint that hostd reported, with the hash of its state.
	acknowledged []acknowledged
	traces       int // of the two sessions that always run
	kills        int
}

type acknowledged struct {
	*api.Checkpoint
	hash string
}

// An operation prepares, and returns the step to interrupt and the check on
// its result. The step's client retries until hostd is back.
type operation func(*crasher) (step func(context.Context) error, verify func())

// operations is keyed by the first word of the failpoints that each one passes.
var operations = map[string]operation{
	"build": (*crasher).build, "create": (*crasher).fork, "restore": (*crasher).fork, "vmm": (*crasher).fork, "capture": (*crasher).checkpoint,
	"suspend": (*crasher).suspend, "rollback": (*crasher).rollBack, "delete": (*crasher).delete, "salvage": (*crasher).salvage,
	"fork": (*crasher).forkLive,
}

// failpoints reads the source, so that a new one cannot escape the test.
func failpoints(t *testing.T) (names []string) {
	var source []byte
	for _, dir := range []string{"build", "session", "execution"} {
		source = append(source, testhost.Must(os.ReadFile("../../"+dir+"/failpoints.go"))(t)...)
	}
	for _, match := range regexp.MustCompile(`= "([a-z.]+)"`).FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}
	if !slices.Contains(names, execution.PointCaptureSealed) {
		t.Fatalf("found the failpoints %q", names)
	}
	return append(names, vmm.PointClaimed, vmm.PointSpawned)
}

func TestKillingHostdLosesAndLeaksNothing(t *testing.T) { crashTest(t, len(failpoints(t))+4) }

func crashTest(t *testing.T, kills int) {
	h := testhost.StartWith(t, testhost.Small)
	c := &crasher{t: t, h: h, random: rand.New(rand.NewPCG(1, uint64(kills))), policyID: newPayments(t).policy(t, h)}
	c.payer = startPayer(t, h)
	c.payersVMM = h.VMMs()[0]
	c.session = h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID, PolicyID: c.policyID})
	hash := h.Sh(t, c.session, changeState)
	c.acknowledged, c.traces = []acknowledged{{h.Checkpoint(t, c.session), hash}}, len(h.Traces())

	for _, point := range failpoints(t) {
		kind, _, _ := strings.Cut(point, ".")
		c.interrupt(kind, point)
	}
	for kinds := []string{"create", "capture", "suspend", "rollback", "delete"}; c.kills < kills; {
		c.interrupt(kinds[c.random.IntN(len(kinds))], "")
	}

	c.payer.audit()
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{}))(t) // it would wait for a pin that had leaked
	for _, a := range c.acknowledged {
		equal(t, "integrity", testhost.Must(h.Client.Verify(t.Context(), a.ID, api.VerifyFull))(t).Integrity, api.IntegrityOK)
		fork := h.Fork(t, a.Checkpoint)
		equal(t, "a fork of "+a.Name, h.Sh(t, fork, hashState), a.hash)
		check(t, h.Client.Sessions.Purge(t.Context(), fork.ID))
	}
	check(t, h.Client.Sessions.Purge(t.Context(), c.session.ID))
	c.nothingIsLeft()
	t.Logf("%d kills; %d acknowledged checkpoints restored with the right hash", c.kills, len(c.acknowledged))
}

// interrupt kills hostd at a failpoint or, with none, at a random time.
func (c *crasher) interrupt(kind, point string) {
	t, h := c.t, c.h
	t.Logf("kill %d: in %s, at %q", c.kills+1, kind, point)
	step, verify := operations[kind](c)
	if point != "" {
		h.Env = []string{failpoint.Env + "=" + point}
		h.Restart(t)
		h.Env = nil
	}
	done := make(chan error, 1)
	go func() { done <- step(t.Context()) }()
	if point == "" {
		// Most of an operation's steps are over in its first moments.
		time.Sleep(time.Duration(math.Pow(c.random.Float64(), 2) * float64(time.Second)))
		h.Stop(syscall.SIGKILL)
	}
	select {
	case <-h.Exited():
	case <-time.After(testhost.Patience):
		t.Fatalf("%s never reached %s", kind, point)
	}
	c.kills++
	if point == "" && c.random.IntN(4) == 0 {
		recovering := h.ServeCommand()
		check(t, recovering.Start())
		time.Sleep(time.Duration(c.random.IntN(600)) * time.Millisecond)
		check(t, recovering.Process.Kill())
		_ = recovering.Wait() // it was killed
		c.kills++
	}
	h.Restart(t)
	check(t, <-done)
	verify()
	c.payer.carryOn()
	var traces []string
	defer func() {
		if t.Failed() {
			t.Logf("want %d traces, have %q", c.traces, traces)
		}
	}()
	testhost.Eventually(t, "only those two sessions have traces", func() bool {
		traces = h.Traces()
		return len(traces) == c.traces
	})
}

func (c *crasher) anyCheckpoint() acknowledged {
	return c.acknowledged[c.random.IntN(len(c.acknowledged))]
}

func (c *crasher) has(s *api.Session, hash string) {
	c.t.Helper()
	equal(c.t, "the state of "+s.Name, c.h.Sh(c.t, s, hashState), hash)
}

func (c *crasher) build() (func(context.Context) error, func()) {
	spec := small
	spec.Env = map[string]string{"UNLIKE_ANY_OTHER": api.NewID("bld")}
	var outcome error
	return func(ctx context.Context) error {
			_, outcome = c.h.Build(ctx, "interrupted", spec)
			return nil
		}, func() {
			says(c.t, fmt.Sprint(outcome), "hostd stopped during the build")
			equal(c.t, "templates", len(testhost.Must(c.h.Client.Templates.List(c.t.Context()))(c.t)), 1)
		}
}

func (c *crasher) fork() (func(context.Context) error, func()) {
	from := c.anyCheckpoint()
	var fork *api.Session
	return func(ctx context.Context) (err error) {
			fork, err = c.h.Client.Sessions.Create(ctx, api.SessionCreate{CheckpointID: from.ID})
			if err == nil {
				_, err = c.h.Client.WaitSession(ctx, fork.ID)
			}
			return err
		}, func() {
			c.has(fork, from.hash)
			equal(c.t, "sessions", len(testhost.Must(c.h.Client.Sessions.List(c.t.Context()))(c.t)), 3)
			check(c.t, c.h.Client.Sessions.Purge(c.t.Context(), fork.ID))
		}
}

func (c *crasher) forkLive() (func(context.Context) error, func()) {
	hash := c.h.Sh(c.t, c.session, changeState)
	var fork *api.Session
	return func(ctx context.Context) error {
			forks, err := c.h.Client.Fork(ctx, c.session.ID, api.ForkCreate{})
			if err == nil {
				fork, err = c.h.Client.WaitDurable(ctx, forks.Sessions[0].ID)
			}
			return err
		}, func() {
			c.has(fork, hash)
			c.has(c.session, hash)
			equal(c.t, "sessions", len(testhost.Must(c.h.Client.Sessions.List(c.t.Context()))(c.t)), 3)
			check(c.t, c.h.Client.Sessions.Purge(c.t.Context(), fork.ID))
			testhost.Eventually(c.t, "the capture has gone with its fork", func() bool {
				return len(testhost.Must(c.h.Client.Checkpoints.List(c.t.Context()))(c.t)) == len(c.acknowledged)
			})
		}
}

func (c *crasher) checkpoint() (func(context.Context) error, func()) {
	taken := acknowledged{hash: c.h.Sh(c.t, c.session, changeState)}
	return func(ctx context.Context) (err error) {
			taken.Checkpoint, err = c.h.Client.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: c.session.ID})
			return err
		}, func() {
			c.has(c.session, taken.hash)
			c.acknowledged = append(c.acknowledged, taken)
			equal(c.t, "checkpoints", len(testhost.Must(c.h.Client.Checkpoints.List(c.t.Context()))(c.t)), len(c.acknowledged))
		}
}

func (c *crasher) suspend() (func(context.Context) error, func()) {
	hash := c.h.Sh(c.t, c.session, changeState)
	return func(ctx context.Context) (err error) {
		for _, state := range []api.DesiredState{api.DesiredSuspended, api.DesiredActive} {
			if _, err = c.h.Client.Sessions.Update(ctx, c.session.ID, api.SessionUpdate{DesiredState: &state}); err != nil {
				break
			}
		}
		return err
	}, func() { c.has(c.session, hash) }
}

func (c *crasher) rollBack() (func(context.Context) error, func()) {
	to, before := c.anyCheckpoint(), c.h.Sh(c.t, c.session, changeState)
	var restore *api.Restore
	return func(ctx context.Context) (err error) {
			restore, err = c.h.Client.Restore(ctx, c.session.ID, api.RestoreCreate{CheckpointID: to.ID})
			return err
		}, func() {
			c.has(c.session, to.hash)
			c.undelete(restore.SafetyCheckpointID, before)
		}
}

func (c *crasher) delete() (func(context.Context) error, func()) {
	doomed := c.h.Fork(c.t, c.anyCheckpoint().Checkpoint)
	hash := c.h.Sh(c.t, doomed, "wget -qO- http://pay.test/; "+changeState)
	return func(ctx context.Context) error { return c.h.Client.Sessions.Delete(ctx, doomed.ID) }, func() {
		equal(c.t, "sessions", len(testhost.Must(c.h.Client.Sessions.List(c.t.Context()))(c.t)), 2)
		c.undelete(doomed.Name, hash)
	}
}

func (c *crasher) undelete(ref, hash string) {
	c.acknowledged = append(c.acknowledged, acknowledged{testhost.Must(c.h.Client.Undelete(c.t.Context(), ref))(c.t), hash})
}

func (c *crasher) salvage() (func(context.Context) error, func()) {
	const hashDisk = "sha256sum /state"
	hash := c.h.Sh(c.t, c.session, "("+changeState+") > /dev/null; sync; "+hashDisk)
	pid := slices.DeleteFunc(c.h.VMMs(), func(pid int) bool { return pid == c.payersVMM })[0]
	return func(context.Context) error { return syscall.Kill(pid, syscall.SIGKILL) }, func() {
		awaitState(c.t, c.h, c.session, api.SessionCrashed)
		c.h.Desire(c.t, c.session, api.DesiredActive)
		equal(c.t, "the disk", c.h.Sh(c.t, c.session, hashDisk), hash)
		c.h.Restore(c.t, c.session, c.anyCheckpoint().Checkpoint)
	}
}

// nothingIsLeft looks for what any session had, once all are gone, and then empties the store.
func (c *crasher) nothingIsLeft() {
	t, h := c.t, c.h
	left := h.Traces()
	for _, dir := range []string{"consoles", "egress", "staging"} {
		left = append(left, testhost.Must(filepath.Glob(filepath.Join(h.DataDir, dir, "*")))(t)...)
	}
	var dump bytes.Buffer
	check(t, h.Client.Backup(t.Context(), &dump, nil))
	keys := testhost.Must(io.ReadAll(testhost.Must(gzip.NewReader(&dump))(t)))(t)
	says(t, string(keys), `"/cairn/objects/checkpoint/`)
	left = append(left, regexp.MustCompile(`/cairn/(objects/session|names/session|uses|ledger/marks|values/deleted-sessions)/[^"]*`).FindAllString(string(keys), -1)...)

	for _, trashed := range []bool{false, true} {
		for _, checkpoint := range testhost.Must(h.Client.FindCheckpoints(t.Context(), client.CheckpointFilter{Deleted: trashed}))(t) {
			check(t, h.Client.Checkpoints.Purge(t.Context(), checkpoint.ID))
		}
	}
	check(t, h.Client.Templates.Delete(t.Context(), "small"))
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{}))(t)
	left = append(left, testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store/packs/*")))(t)...)
	equal(t, "left behind", strings.Join(left, " "), "")
}
