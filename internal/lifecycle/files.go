package lifecycle

import (
	"cmp"
	"context"
	"io"
	"path"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CopyIn unpacks an archive in a session. It passes through hostd unread.
func (m *Manager) CopyIn(ctx context.Context, project, ref string, to api.CopyTarget, archive io.Reader) (copied api.Copy, err error) {
	err = m.withExecution(ctx, project, ref, func(ctx context.Context, e *execution) (err error) {
		to.Path, to.User = e.locate(to.Path), cmp.Or(to.User, e.snapshot.Workload.User)
		copied, err = e.agent.Unpack(ctx, to, archive)
		return err
	})
	return copied, err
}

// CopyOut calls receive with an archive of a path in a session, and with how
// many bytes the guest says that its files hold.
func (m *Manager) CopyOut(ctx context.Context, project, ref, from string, receive func(archive io.Reader, size int64)) error {
	return m.withExecution(ctx, project, ref, func(ctx context.Context, e *execution) error {
		archive, size, err := e.agent.Pack(ctx, e.locate(from))
		if err != nil {
			return err
		}
		defer archive.Close()
		receive(archive, size)
		return nil
	})
}

// locate makes a path absolute. It is not cleaned, since a final "/" or "/." has a meaning.
func (e *execution) locate(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return strings.TrimSuffix(e.snapshot.Workload.Dir, "/") + "/" + cmp.Or(name, ".")
}
