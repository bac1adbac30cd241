package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os/user"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

type caller = access.Caller

type (
	callerKey    struct{}
	localUserKey struct{}
)

var projectParameter = &huma.Param{
	Name: api.HeaderProject, In: "header", Description: "The project to act in. The default is the token's, or else \"default\"",
	Schema: &huma.Schema{Type: huma.TypeString},
}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// identify stands in front of every route, so none is reached without a caller.
func (s *server) identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := s.authenticate(r)
		if err != nil {
			if api.HasCode(err, api.CodeUnauthenticated) {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			s.writeError(w, err)
			return
		}
		ctx := catalog.WithActor(r.Context(), who.Name)
		next.ServeHTTP(w, r.WithContext(context.WithValue(ctx, callerKey{}, who)))
	})
}

// authenticate holds a caller to their token even on the socket, where they need none.
func (s *server) authenticate(r *http.Request) (caller, error) {
	project := r.Header.Get(api.HeaderProject)
	if err := api.ValidateName(cmp.Or(project, api.DefaultProject)); err != nil {
		return caller{}, fmt.Errorf("project: %w", err)
	}
	if header := r.Header.Get("Authorization"); header != "" {
		_, token, _ := strings.Cut(header, " ")
		return s.guard.Authenticate(r.Context(), token, project)
	}
	if name, local := r.Context().Value(localUserKey{}).(string); local {
		return access.Local(name, cmp.Or(project, api.DefaultProject)), nil
	}
	return caller{}, api.Errorf(api.CodeUnauthenticated, "this endpoint needs a token: make one on the host with `cairn token create`")
}

// authorize reports whether a request may go on, having answered it if not.
func (s *server) authorize(w http.ResponseWriter, r *http.Request, need access.Need) bool {
	err := s.guard.Authorize(r.Context(), callerOf(r.Context()), need, r.PathValue("ref"))
	if err != nil {
		s.writeError(w, err)
	}
	return err == nil
}

// withLocalUser notes which local user has connected to the socket.
func withLocalUser(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return ctx
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return ctx
	}
	var peer *unix.Ucred
	if raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }) != nil || err != nil {
		return ctx
	}
	name := strconv.Itoa(int(peer.Uid))
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	return context.WithValue(ctx, localUserKey{}, "user:"+name)
}
