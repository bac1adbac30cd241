// Package envd answers for envd, the daemon in E2B's sandboxes, with Cairn's own
// commands and file operations. So a template needs nothing of E2B's.
package envd

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// Port is the one that envd has in an E2B sandbox.
const Port = 49983

// guest is the sandbox that a request is for.
type guest struct {
	session *api.Session
	client  *client.Client
	files   client.Files
	// user is empty for the image's.
	user string
}

type guestKey struct{}

func guestOf(ctx context.Context) guest { return ctx.Value(guestKey{}).(guest) }

var routes = func() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", sandbox.Handler(func(_ http.ResponseWriter, r *http.Request) error { return sandbox.Unsupported(r) }))
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	mux.Handle("GET /files", sandbox.Handler(download))
	mux.Handle("POST /files", sandbox.Handler(upload))

	const process, filesystem = "/process.Process/", "/filesystem.Filesystem/"
	streaming(mux, process+"Start", guest.start)
	streaming(mux, process+"Connect", guest.attach)
	unary(mux, process+"List", guest.listProcesses)
	unary(mux, process+"Update", guest.resize)
	unary(mux, process+"SendInput", guest.sendInput)
	unary(mux, process+"CloseStdin", guest.closeInput)
	unary(mux, process+"SendSignal", guest.signal)

	unary(mux, filesystem+"Stat", guest.stat)
	unary(mux, filesystem+"MakeDir", guest.makeDirectory)
	unary(mux, filesystem+"Move", guest.move)
	unary(mux, filesystem+"ListDir", guest.listDirectory)
	unary(mux, filesystem+"Remove", guest.remove)
	streaming(mux, filesystem+"WatchDir", guest.watch)
	unary(mux, filesystem+"CreateWatcher", guest.createWatcher)
	unary(mux, filesystem+"GetWatcherEvents", guest.pollWatcher)
	unary(mux, filesystem+"RemoveWatcher", guest.removeWatcher)
	return mux
}()

// Serve answers a request whose right to the sandbox has been checked.
func Serve(w http.ResponseWriter, r *http.Request, s *api.Session, c *client.Client) {
	user, _, _ := r.BasicAuth()
	if r.URL.Path == "/files" {
		// A signature covers this, and not the header.
		user = r.URL.Query().Get("username")
	}
	g := guest{session: s, client: c, files: c.Files(s.ID), user: cmp.Or(user, s.Labels[sandbox.LabelUser])}
	routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), guestKey{}, g)))
}

// ref starts a relative path from the user's home.
func (g guest) ref(name string) api.FileRef {
	if !path.IsAbs(name) && name != "~" && !strings.HasPrefix(name, "~/") {
		name = "~/" + name
	}
	return api.FileRef{Path: name, User: g.user}
}
