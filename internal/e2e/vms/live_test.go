package vms

import (
	"context"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// note leaves a word in memory, and on the disk but not in the guest's cache of it. readNotes prints both.
func note(word string) string {
	return "echo " + word + " > /dev/shm/note; echo " + word + " > /note; sync; echo 1 > /proc/sys/vm/drop_caches"
}

const readNotes = "echo $(cat /dev/shm/note /note)"

func latest(t *testing.T, h *testhost.Host, s *api.Session) *api.Session {
	t.Helper()
	return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t)
}

func awaitDurable(t *testing.T, h *testhost.Host, s *api.Session) (*api.Session, error) {
	ctx, cancel := context.WithTimeout(t.Context(), testhost.Patience)
	defer cancel()
	return h.Client.WaitDurable(ctx, s.ID)
}

func TestLiveForksRunWhileTheStoreIsShutAndAreDurableOnceItOpens(t *testing.T) {
	h, parent := session(t)
	token := h.Sh(t, parent, note("parent")+"; "+ask("/token"))
	open := h.ShutStore(t)
	children := h.ForkLive(t, parent, "live", 2)
	h.Sh(t, parent, note("later"))
	if err := h.Client.Sessions.Purge(t.Context(), parent.ID); err != nil {
		t.Fatal(err)
	}
	for _, child := range children {
		equal(t, "what a child has", h.Sh(t, child, readNotes+"; hostname; "+ask("/token")), "parent parent\n"+child.Name+"\n"+token)
		equal(t, "its durability", latest(t, h, child).Durability, api.DurabilityPending)
		equal(t, "its family and checkpoint", child.FamilyID+child.CheckpointID, parent.FamilyID+children[0].CheckpointID)
	}
	child := children[0]
	h.Sh(t, child, note("child"))
	grandchild := h.ForkLive(t, child, "live-again", 0)[0]
	_, err := h.Client.Sessions.Update(t.Context(), child.ID, api.SessionUpdate{DesiredState: new(api.DesiredSuspended)})
	refused(t, err, api.CodeWrongState, "not durable yet")
	_, err = h.Client.Diff(t.Context(), child.CheckpointID, child.ID, "/note")
	refused(t, err, api.CodeWrongState, "not durable yet")
	refused(t, h.Client.Checkpoints.Purge(t.Context(), child.CheckpointID), api.CodeInUse, "still being stored")

	open()
	for _, s := range append(children, grandchild) {
		equal(t, "the durability of "+s.Name, testhost.Must(awaitDurable(t, h, s))(t).Durability, api.DurabilityDurable)
	}
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{}))(t)
	equal(t, "the grandchild's notes", h.Sh(t, grandchild, readNotes), "child child")
	h.Desire(t, child, api.DesiredSuspended)
	h.Desire(t, child, api.DesiredActive)
	equal(t, "the notes after a resume", h.Sh(t, child, readNotes+"; "+ask("/token")), "child child\n"+token)
	h.Restore(t, child, testhost.Must(h.Client.Checkpoints.Get(t.Context(), child.CheckpointID))(t))
	equal(t, "the notes of the capture", h.Sh(t, child, readNotes), "parent parent")

	if err := h.Client.Sessions.Purge(t.Context(), grandchild.ID); err != nil {
		t.Fatal(err)
	}
	testhost.Eventually(t, "the capture has gone with its last fork", func() bool {
		_, err := h.Client.Checkpoints.Get(t.Context(), grandchild.CheckpointID)
		return api.HasCode(err, api.CodeNotFound)
	})
}
