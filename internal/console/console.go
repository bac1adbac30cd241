// Package console serves the pages on which people watch sessions, and decide what waits for them.
//
// It is a client of the API, and calls that with the rights of whoever is signed in. So it
// stores nothing but sign-ins, decides nothing, and any host can serve any page.
package console

import (
	"log/slog"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/sso"
)

const (
	home = api.ConsolePath
	// pageSize is how many rows a table has.
	pageSize = 50
)

// Config is what the console needs of hostd.
type Config struct {
	// Transport reaches the API, on a listener where every request needs a token.
	Transport http.RoundTripper
	Guard     access.Guard
	// Provider is nil if there is no OIDC.
	Provider *sso.Provider
	Shells   *Shells
	Log      *slog.Logger
}

// A Route is one page, or one thing that a form does.
type Route struct {
	// Method is GET or POST, and Path follows /console/.
	Method, Path string
	// Need is empty for a route that takes no sign-in. The API checks it again, for each object.
	Need access.Need

	serve func(*visit) error
}

// Routes returns every one.
func Routes() []Route {
	const get, post = http.MethodGet, http.MethodPost
	return []Route{
		{get, "assets/{file...}", "", (*visit).asset},
		{get, "sign-in", "", (*visit).signInPage},
		{post, "sign-in", "", (*visit).signInByToken},
		{get, "enter", "", (*visit).linkPage},
		{post, "enter", "", (*visit).signInByLink},
		{get, "oidc", "", (*visit).beginOIDC},
		{get, "oidc/callback", "", (*visit).finishOIDC},
		{post, "sign-out", access.Read, (*visit).signOut},
		{post, "project", access.Read, (*visit).switchProject},
		{get, "live", access.Read, (*visit).live},

		{get, "{$}", access.Read, (*visit).inbox},
		{get, "actions/{action}", access.Read, (*visit).action},
		{post, "actions/{action}/resolve", access.Write, (*visit).resolve},
		{get, "proposals/{proposal}", access.Read, (*visit).proposal},
		{get, "proposals/{proposal}/body", access.Write, (*visit).proposalBody},
		{post, "proposals/{proposal}/approve", access.Write, (*visit).approve},
		{post, "proposals/{proposal}/reject", access.Write, (*visit).reject},

		{get, "sessions", access.Read, (*visit).sessions},
		{get, "sessions/{session}", access.Read, (*visit).session},
		{get, "sessions/{session}/proposals", access.Read, (*visit).outbox},
		{get, "sessions/{session}/egress", access.Read, (*visit).egress},
		{get, "sessions/{session}/logs", access.UseSession, (*visit).logs},
		{get, "sessions/{session}/files", access.UseSession, (*visit).files},
		{get, "sessions/{session}/file", access.UseSession, (*visit).file},
		{get, "sessions/{session}/terminal", access.UseSession, (*visit).terminalPage},
		{get, "sessions/{session}/shell", access.UseSession, (*visit).shell},
		{post, "sessions/{session}/state", access.Write, (*visit).desire},
		{post, "sessions/{session}/checkpoint", access.Write, (*visit).capture},
		{post, "sessions/{session}/delete", access.Write, (*visit).remove},
		{post, "sessions/{session}/waive", access.Write, (*visit).waive},
		{get, "sessions/{session}/promote", access.Write, (*visit).promotePage},
		{post, "sessions/{session}/promote", access.Write, (*visit).promote},
		{post, "sessions/{session}/abandon", access.Write, (*visit).abandon},

		{get, "lineages", access.Read, (*visit).lineages},
		{get, "lineages/{session}", access.Read, (*visit).lineage},
		{get, "compare", access.UseSession, (*visit).compare},
		{get, "checkpoints/{checkpoint}/fork", access.Write, (*visit).forkPage},
		{post, "checkpoints/{checkpoint}/fork", access.Write, (*visit).fork},
		{get, "checkpoints/{checkpoint}/rollback", access.Write, (*visit).rollbackPage},
		{post, "checkpoints/{checkpoint}/rollback", access.Write, (*visit).rollback},

		{get, "fleet", access.Read, (*visit).fleet},
		{get, "fleet/checkpoints", access.Read, (*visit).integrity},
		{get, "fleet/events", access.Read, (*visit).events},
		{get, "fleet/store", access.AdminCluster, (*visit).store},
	}
}

// New returns the handler for everything under api.ConsolePath.
func New(config Config) http.Handler {
	mux := http.NewServeMux()
	for _, route := range Routes() {
		mux.Handle(route.Method+" "+home+route.Path, config.handler(route))
	}
	mux.Handle("GET /{$}", http.RedirectHandler(home, http.StatusSeeOther))
	mux.Handle(home, config.handler(Route{Need: access.Read, serve: func(v *visit) error {
		return api.Errorf(api.CodeNotFound, "the console has no page at %.200q", v.r.URL.Path)
	}}))
	return guarded(mux)
}
