package testhost

import (
	"context"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// ShutStore makes a store in a directory refuse new data, until open is called or the test ends. It can still be read.
func (h *Host) ShutStore(t testing.TB) (open func()) {
	t.Helper()
	packs := filepath.Join(h.DataDir, "store", "packs")
	open = func() { _ = syscall.Unmount(packs, syscall.MNT_DETACH) } // it may be open already
	t.Cleanup(open)
	for _, flags := range []uintptr{syscall.MS_BIND, syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_RDONLY} {
		if err := syscall.Mount(packs, packs, "", flags, ""); err != nil {
			t.Fatal(err)
		}
	}
	return open
}

// ForkLive starts live forks, which are purged when the test ends.
func (h *Host) ForkLive(t testing.TB, s *api.Session, name string, count int) (forks []*api.Session) {
	t.Helper()
	made := Must(h.Client.Fork(t.Context(), s.ID, api.ForkCreate{SessionCreate: api.SessionCreate{Naming: api.Naming{Name: name}}, Count: count}))(t)
	for _, fork := range made.Sessions {
		t.Cleanup(func() { _ = h.Client.Sessions.Purge(context.Background(), fork.ID) }) // it may be gone, or hostd
		forks = append(forks, Must(h.Client.WaitSession(t.Context(), fork.ID))(t))
	}
	if made.Refusal != nil {
		t.Fatal(made.Refusal)
	}
	return forks
}
