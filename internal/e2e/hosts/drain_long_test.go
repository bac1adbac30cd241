//go:build long

package hosts

import (
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongDrainMovesAHungSessionsDiskAndAWellOnesMemory(t *testing.T) {
	t.Setenv("CAIRN_TEST_HANG_TIMEOUT", "4s")
	members, dir := startEtcd(t, 1), t.TempDir()
	shared := append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
	a := testhost.Start(t, slices.Concat(shared, []string{"--name", "a"})...)
	b := testhost.Start(t, slices.Concat(shared, []string{"--name", "b"})...)
	create := api.SessionCreate{TemplateID: a.Small(t).ID, HostID: "a"}
	hung := a.Session(t, create)
	a.Sh(t, hung, "echo kept > /note; sync")
	check(t, syscall.Kill(a.VMMs()[0], syscall.SIGSTOP))
	well := a.Session(t, create)
	a.Sh(t, well, "echo kept > /dev/shm/note")

	for _, move := range testhost.Must(a.Client.DrainHost(t.Context(), "a"))(t).Sessions {
		if move.Error != nil {
			t.Error(move.Error)
		}
		equal(t, "the host of "+move.Name, move.HostID, hostID(t, b))
	}
	equal(t, "the VMMs that are left", len(a.VMMs()), 0)
	equal(t, "the note in memory", b.Sh(t, well, "cat /dev/shm/note"), "kept")
	equal(t, "the hung session's state", latest(t, b, hung).State, api.SessionCrashed)
	b.Desire(t, hung, api.DesiredActive)
	equal(t, "the note on disk", b.Sh(t, hung, "cat /note"), "kept")
}
