package sessions

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// resting makes a session that has no VM, where a VM is not the point.
func resting(t *testing.T, h *testhost.Host, create api.SessionCreate) *api.Session {
	t.Helper()
	create.DesiredState = api.DesiredSuspended
	if create.CheckpointID == "" {
		create.TemplateID = h.Builtin(t).ID
	}
	return h.Session(t, create)
}

func TestForkTakesItsSourcesLatestPolicy(t *testing.T) {
	h := testhost.Shared(t)
	loose, tight := h.Policy(t, nil), h.Policy(t, nil)
	source := resting(t, h, api.SessionCreate{PolicyID: loose})
	c := h.Checkpoint(t, source)
	expect := func(when string, given *string, want string) {
		t.Helper()
		fork := resting(t, h, api.SessionCreate{CheckpointID: c.ID, PolicyID: given})
		if err := h.Client.Sessions.Purge(t.Context(), fork.ID); err != nil || fork.PolicyID != want {
			t.Errorf("%s: the fork has the policy %q, want %q (%v)", when, fork.PolicyID, want, err)
		}
	}
	testhost.Must(h.Client.Sessions.Update(t.Context(), source.ID, api.SessionUpdate{PolicyID: tight}))(t)
	expect("after a tightening", nil, *tight)
	expect("when it asks for none", new(""), "")
	if err := h.Client.Sessions.Purge(t.Context(), source.ID); err != nil {
		t.Fatal(err)
	}
	expect("after the source is gone", nil, *tight)
	if err := h.Client.Policies.Delete(t.Context(), *tight); err != nil {
		t.Fatal(err)
	}
	expect("after the policy is gone", nil, "")
}

func TestRollbackStaysWithinAFamilyAndItsAncestors(t *testing.T) {
	h := testhost.Shared(t)
	source := resting(t, h, api.SessionCreate{})
	older, origin, later := h.Checkpoint(t, source), h.Checkpoint(t, source), h.Checkpoint(t, source)
	stranger := h.Checkpoint(t, resting(t, h, api.SessionCreate{}))
	independent := resting(t, h, api.SessionCreate{CheckpointID: origin.ID, LedgerMode: api.LedgerIndependent})
	for _, c := range []*api.Checkpoint{h.Checkpoint(t, independent), origin, older} {
		h.Restore(t, independent, c)
	}
	for _, c := range []*api.Checkpoint{later, stranger} {
		if _, err := h.Client.Restore(t.Context(), independent.ID, api.RestoreCreate{CheckpointID: c.ID}); !api.HasCode(err, api.CodeInvalid) {
			t.Errorf("rolling back to a checkpoint outside its lineage: %v", err)
		}
	}
	if after := current(t, h, independent); after.State != api.SessionSuspended || after.FamilyID != independent.FamilyID || after.FamilyID == source.FamilyID {
		t.Errorf("it ended as %+v", after)
	}
}

func TestKeepPurgesOnlyOlderUnnamedCheckpoints(t *testing.T) {
	h := testhost.Shared(t)
	s := resting(t, h, api.SessionCreate{})
	var want []string
	for i, create := range []api.CheckpointCreate{{Naming: api.Naming{NamePrefix: "named-"}}, {DeletionProtection: true}, {}, {}, {}, {Keep: 2}} {
		create.SessionID = s.ID
		if c := testhost.Must(h.Client.Checkpoints.Create(t.Context(), create))(t); i != 2 && i != 3 {
			want = append(want, c.ID)
		}
	}
	var got []string
	for _, c := range testhost.Must(h.Client.FindCheckpoints(t.Context(), client.CheckpointFilter{Session: s.ID}))(t) {
		got = append(got, c.ID)
	}
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}

func TestDriftCountsWhatTheSourceHasChanged(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	c := h.Checkpoint(t, s)
	changed := func() *int64 { return testhost.Must(h.Client.Drift(t.Context(), c.ID))(t).SourceChangedBytes }
	const written = 16 << 20
	if before := *changed(); before >= written/2 {
		t.Fatalf("%d bytes changed in a guest that did nothing", before)
	}
	h.Sh(t, s, "while cat /bin/busybox; do :; done | dd bs=64k count=256 iflag=fullblock of=/dev/shm/data")
	running := *changed()
	h.Desire(t, s, api.DesiredSuspended)
	for when, got := range map[string]int64{"running": running, "suspended": *changed()} {
		if got < written || got > 2*written {
			t.Errorf("%s: %d bytes changed, after writing %d", when, got, written)
		}
	}
	if err := h.Client.Sessions.Purge(t.Context(), s.ID); err != nil || changed() != nil {
		t.Errorf("a source that is gone has changed by %v (%v)", changed(), err)
	}
}

func TestCheckpointOutlivesItsLedgerAndStillReplays(t *testing.T) {
	var charges atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "charge ", charges.Add(1)) }))
	defer upstream.Close()
	h := testhost.Shared(t)
	ledger := testhost.Must(h.Client.Ledgers.Create(t.Context(), api.LedgerCreate{}))(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, LedgerID: ledger.ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"pay": {Host: "pay.test", ConnectTo: upstream.Listener.Addr().String()},
	})})
	const pay = "wget -qO- --post-data invoice=7 http://pay.test/"
	c := h.Checkpoint(t, s)
	h.Sh(t, s, pay)
	if err := errors.Join(h.Client.Sessions.Purge(t.Context(), s.ID), h.Client.Ledgers.Delete(t.Context(), ledger.ID)); err != nil {
		t.Fatal(err)
	}
	if got := h.Sh(t, h.Fork(t, c), pay); got != "charge 1" || charges.Load() != 1 {
		t.Errorf("the fork got %q, and upstream counted %d", got, charges.Load())
	}
}
