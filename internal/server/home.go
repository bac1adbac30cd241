package server

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const drainRoute = "POST /v1/hosts/{ref}/drain"

// home returns the ID of the host that should answer a request. It is empty
// where any host can.
func (s *server) home(w http.ResponseWriter, r *http.Request, pattern string, need access.Need) (hostID string, _ error) {
	ctx, project, ref := r.Context(), callerOf(r.Context()).Project, r.PathValue("ref")
	switch pattern {
	case "GET /v1/sessions/{ref}", "GET /v1/sessions/{ref}/env":
		return "", nil
	case "PATCH /v1/sessions/{ref}":
		// A tighter policy must not wait for a host that is away.
		if peek[api.SessionUpdate](w, r).DesiredState == nil {
			return "", nil
		}
	case "DELETE /v1/sessions/{ref}":
		// A damaged record does not say which its host is.
		if _, err := s.Catalog.Sessions.Get(ctx, project, ref); api.HasCode(err, api.CodeDamaged) {
			return "", nil
		}
	case "POST /v1/checkpoints":
		return s.Sessions.Locate(ctx, project, peek[api.CheckpointCreate](w, r).SessionID, false)
	case "GET /v1/checkpoints/{ref}/drift":
		// With the source's host away, this one can still say the rest.
		if c, err := s.Catalog.Checkpoints.Get(ctx, project, ref); err == nil {
			hostID, _ = s.Sessions.Locate(ctx, project, c.CapturedFrom, false)
		}
		return hostID, nil
	case "POST /v1/templates":
		if create := peek[api.TemplateCreate](w, r); create.Validate() == nil {
			// With no room anywhere, the route refuses, unless this repeats a request that it took.
			hostID, _ = s.Builder.Place(ctx, create.TemplateSpec)
		}
		return hostID, nil
	case "DELETE /v1/templates/{ref}":
		if t, err := s.Catalog.Templates.Get(ctx, project, ref); err == nil && t.State == api.TemplateBuilding {
			return s.ifUp(ctx, t.HostID), nil
		}
	case "DELETE /v1/drills/{ref}":
		if d, err := s.Catalog.Drills.Get(ctx, project, ref); err == nil {
			return s.ifUp(ctx, d.HostID), nil
		}
	case approveRoute, rejectRoute:
		return s.proposalHome(ctx, project, r.PathValue("id")), nil
	case drainRoute:
		return s.ifUp(ctx, ref), nil
	}
	if !strings.Contains(pattern, " /v1/sessions/{ref}") {
		return "", nil
	}
	return s.Sessions.Locate(ctx, project, ref, need == access.UseSession && !strings.HasSuffix(pattern, "/console"))
}

// ifUp returns the ID of a host that is up, and otherwise nothing.
func (s *server) ifUp(ctx context.Context, ref string) string {
	if host, err := s.Cluster.Find(ctx, ref); err == nil && host.Up {
		return host.ID
	}
	return ""
}

// peek decodes a request's body and leaves it unread. Whatever is wrong with it
// is for the route to report.
func peek[T any](w http.ResponseWriter, r *http.Request) (body T) {
	defer limitReading(http.NewResponseController(w))()
	text, _ := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(text), r.Body), r.Body}
	_ = json.Unmarshal(text, &body)
	return body
}
