// Package access says who a caller is, and what they may do.
package access

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Caller is who makes a request, and in which project.
type Caller struct {
	Project string
	// Name is recorded with events, resolutions and waivers.
	Name string

	role        api.Role
	sessionID   string
	allProjects bool
	// readsAll is for a person whose role in all projects is less than their role in this one.
	readsAll  bool
	expiresAt time.Time
	// tokenProject and tokenID name the record of the caller's token, if it has one.
	tokenProject, tokenID string
}

// Local is a user who could open the socket, which gives every right.
func Local(name, project string) Caller {
	return Caller{Project: project, Name: name, role: api.RoleAdmin, allProjects: true}
}

// Need is what a route asks of its caller.
type Need string

// What a route can need. The session of a route is its {ref}.
const (
	AnyToken     Need = "any"
	Read         Need = "read"
	ReadSession  Need = "read-session"
	Write        Need = "write"
	UseSession   Need = "use-session"
	Admin        Need = "admin"
	ReadCluster  Need = "read-cluster"
	AdminCluster Need = "admin-cluster"
)

// Meets reports whether the caller's role is enough for a need, whatever the object.
func (c Caller) Meets(need Need) bool {
	admin := c.role == api.RoleAdmin
	writer := admin || c.role == api.RoleWrite
	reader := writer || c.role == api.RoleReadOnly
	return map[Need]bool{
		AnyToken: c.role != "",
		Read:     reader, ReadSession: reader, ReadCluster: reader && (c.allProjects || c.readsAll),
		Write: writer, UseSession: writer,
		Admin: admin, AdminCluster: admin && c.allProjects,
	}[need]
}

// Guard checks callers, and manages their tokens.
type Guard struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
}

// Authorize returns nil if c may use a route with this need, on the session
// that ref names. A refusal is the same whether or not the object exists.
func (g Guard) Authorize(ctx context.Context, c Caller, need Need, ref string) error {
	switch {
	case c.Meets(need):
		return nil
	case c.role == api.RoleSession && (need == ReadSession || need == UseSession):
		s, err := g.Catalog.Sessions.Get(ctx, c.Project, c.sessionID)
		if err != nil && !api.HasCode(err, api.CodeNotFound) {
			return err
		}
		if ref == c.sessionID || (err == nil && s.DeletedAt.IsZero() && ref == s.Name) {
			return nil
		}
		return api.Errorf(api.CodeForbidden, "this token is only for the session %s", c.sessionID)
	case need == ReadCluster || need == AdminCluster:
		return api.Errorf(api.CodeForbidden, "this concerns the whole cluster: use hostd's socket, or a token for all projects with the role for it")
	}
	return api.Errorf(api.CodeForbidden, "a token with the role %q may not do this", c.role)
}
