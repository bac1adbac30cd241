package sessions

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestRecoveryPointsRollSkipAnUnchangedGuestAndGoWithTheSetting(t *testing.T) {
	h := testhost.Shared(t)
	ctx := t.Context()
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, Protection: api.Protection{CheckpointEvery: "200ms"}})
	list := func(automatic bool) []api.Checkpoint {
		return testhost.Must(h.Client.Checkpoints.Find(ctx, client.Filter{Session: s.ID, Automatic: automatic, NewestFirst: true}))(t)
	}
	unchanged := func() string {
		return regexp.MustCompile(`cairn_recovery_points_total\{result="unchanged"\} \d+`).FindString(h.Metrics(t))
	}
	for i := range api.RecoveryPointsKept + 1 {
		asked := time.Now()
		h.Sh(t, s, fmt.Sprint("echo ", i, " > /dev/shm/note"))
		testhost.Eventually(t, "there is a new point", func() bool { return current(t, h, s).RecoveryPointAt.After(asked) })
	}
	before := unchanged()
	testhost.Eventually(t, "a point is skipped", func() bool { return unchanged() != before })
	points := list(true)
	if len(points) != api.RecoveryPointsKept || !points[0].Automatic || len(list(false)) > 0 {
		t.Fatalf("the points are %+v, and the checkpoints %+v", points, list(false))
	}
	fork := h.Fork(t, &points[0])
	if fork.CheckpointEvery != "" || fork.Recovery != api.RecoveryManual {
		t.Errorf("the fork has %+v", fork.Protection)
	}

	setIdleTimeout(t, h, s, "1s") // several intervals
	awaitState(t, h, s, api.SessionIdle)
	kept := testhost.Must(h.Client.Checkpoints.Update(ctx, list(true)[0].ID, api.CheckpointUpdate{MetaUpdate: api.MetaUpdate{Name: new("kept-point")}}))(t)
	off := testhost.Must(h.Client.Sessions.Update(ctx, s.ID, api.SessionUpdate{CheckpointEvery: new(api.Duration(""))}))(t)
	if len(list(true)) > 0 || len(list(false)) != 1 || off.State != api.SessionIdle || !off.RecoveryPointAt.IsZero() {
		t.Errorf("with the setting off, it is %+v, with the points %+v and the checkpoints %+v", off, list(true), list(false))
	}
	var told []api.Event
	testhost.Eventually(t, "the renaming is an event", func() bool {
		told = testhost.Must(h.Client.Events(ctx, api.EventFilter{Object: s.ID, Types: []string{"checkpoint.*"}}))(t)
		return len(told) > 0
	})
	if len(told) != 1 || told[0].Type != "checkpoint.updated" {
		t.Errorf("the events are %+v", told)
	}
	if err := h.Client.Checkpoints.Purge(ctx, kept.ID); err != nil {
		t.Fatal(err)
	}
	testhost.Must(h.Client.GC(ctx, api.GCRequest{}))(t)
	if got := h.Sh(t, fork, "cat /dev/shm/note"); got != fmt.Sprint(api.RecoveryPointsKept) {
		t.Errorf("the fork of a point that is gone has %q", got)
	}
}
