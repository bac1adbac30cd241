package suite

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const (
	mib = 1 << 20
	// hashes covers both memory and disk.
	hashes = "cat /dev/shm/step* /step* | md5sum"
)

// An agent is a session that rewrites one file in memory and one on disk at each step, and adds a little to both.
type agent struct {
	*api.Session
	t     *testing.T
	h     *testhost.Host
	steps int
	// want holds what hashes printed when each checkpoint was taken.
	want map[string]string
}

func newAgent(t *testing.T, h *testhost.Host) *agent {
	return &agent{Session: h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID}), t: t, h: h, want: map[string]string{}}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// step returns the new hash.
func (a *agent) step() string {
	a.t.Helper()
	a.steps++
	return a.h.Sh(a.t, a.Session, fmt.Sprintf(`set -e; for at in /dev/shm/step /step; do
		dd if=/dev/urandom of=$at bs=1M count=1 conv=notrunc 2>/dev/null; head -c 40000 /dev/urandom > $at.%d
	done; sync; %s`, a.steps, hashes))
}

// advance takes a step and a checkpoint, and keeps the last few.
func (a *agent) advance(keep int) *api.Checkpoint {
	a.t.Helper()
	hash := a.step()
	c := testhost.Must(a.h.Client.Checkpoints.Create(a.t.Context(), api.CheckpointCreate{SessionID: a.ID, Keep: keep}))(a.t)
	a.want[c.ID] = hash
	return c
}

func (a *agent) wantRestores(c *api.Checkpoint) {
	a.t.Helper()
	if found := testhost.Must(a.h.Client.Verify(a.t.Context(), c.ID, api.VerifyFull))(a.t); found.Integrity != api.IntegrityOK {
		a.t.Fatalf("checkpoint %s: %+v", c.ID, found)
	}
	fork := a.h.Fork(a.t, c)
	if got := a.h.Sh(a.t, fork, hashes); got != a.want[c.ID] {
		a.t.Fatalf("checkpoint %s restores with the hash %s, not %s", c.ID, got, a.want[c.ID])
	}
	check(a.t, a.h.Client.Sessions.Purge(a.t.Context(), fork.ID))
}

func (a *agent) wantAllRestore(count int) {
	a.t.Helper()
	kept := testhost.Must(a.h.Client.Checkpoints.List(a.t.Context()))(a.t)
	if len(kept) != count {
		a.t.Fatalf("there are %d checkpoints, not %d", len(kept), count)
	}
	for _, c := range kept {
		a.wantRestores(&c)
	}
}

func wantCause(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want a failure that says %q", err, cause)
	}
	t.Log(err)
}
