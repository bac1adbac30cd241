package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func hash(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// Authenticate returns the caller who holds a token, acting in project, or in
// the token's own if that is empty.
func (g Guard) Authenticate(ctx context.Context, token, project string) (Caller, error) {
	unknown := api.Errorf(api.CodeUnauthenticated, "the token is not valid here: it was revoked, has expired, or belongs to another cluster")
	home, id := api.ParseToken(token)
	if id == "" {
		return Caller{}, unknown
	}
	if caller, ok := g.sessionCaller(token, home, id); ok {
		return caller, nil
	}
	if g.isSignInToken(token, home, id) {
		s, err := g.signIn(ctx, id)
		if err != nil {
			return Caller{}, err
		}
		return signedInCaller(s, cmp.Or(project, home))
	}
	t, err := g.Catalog.Tokens.Get(ctx, home, id)
	switch {
	case api.HasCode(err, api.CodeNotFound):
		return Caller{}, unknown
	case err != nil:
		return Caller{}, err
	case subtle.ConstantTimeCompare([]byte(t.Hash), []byte(hash(token))) != 1, t.Expired(time.Now()):
		return Caller{}, unknown
	}
	project = cmp.Or(project, home)
	if project != home && !t.AllProjects {
		return Caller{}, api.Errorf(api.CodeForbidden, "this token is for the project %q, not %q", home, project)
	}
	return Caller{
		Project: project, Name: fmt.Sprintf("token:%s/%s", home, t.Name),
		role: t.Role, sessionID: t.SessionID, allProjects: t.AllProjects, expiresAt: t.ExpiresAt, tokenProject: home, tokenID: t.ID,
	}, nil
}

// needFor is what it takes to make or revoke a token, which is never less than it gives.
func needFor(role api.Role, allProjects bool) Need {
	switch {
	case allProjects:
		return AdminCluster
	case role == api.RoleSession:
		return Write
	}
	return Admin
}

// CreateToken makes a token in the caller's project, and returns it with its secret.
func (g Guard) CreateToken(ctx context.Context, c Caller, create api.TokenCreate, request catalog.Request) (api.Token, error) {
	if err := g.Authorize(ctx, c, needFor(create.Role, create.AllProjects), ""); err != nil {
		return api.Token{}, err
	}
	t := &catalog.Token{
		Meta: g.Catalog.Tokens.NewMeta(c.Project, create.Naming), Role: create.Role, AllProjects: create.AllProjects, ExpiresAt: c.expiresAt,
	}
	if end := t.CreatedAt.Add(create.TTL.Value()); create.TTL != "" && !t.Expired(end) {
		t.ExpiresAt = end
	}
	if create.SessionID != "" {
		s, err := g.Catalog.Sessions.Get(ctx, c.Project, create.SessionID)
		if err != nil {
			return api.Token{}, err
		}
		t.SessionID = s.ID
	}
	// The secret follows from the Idempotency-Key, which only the caller has, so
	// that a retry gets it again although it is stored nowhere.
	seed := cmp.Or(request.Key, rand.Text())
	text := func(id string) string { return api.FormatToken(c.Project, id, g.Key.Sum("token "+id, []byte(seed))) }
	t.Hash = hash(text(t.ID))
	t, err := g.Catalog.Tokens.Create(ctx, t, request)
	if err != nil {
		return api.Token{}, err
	}
	made := t.View()
	made.Secret = text(t.ID)
	return made, nil
}

// RevokeToken ends a token at once.
func (g Guard) RevokeToken(ctx context.Context, c Caller, ref string) error {
	err := g.Catalog.Tokens.Delete(ctx, c.Project, ref, func(t *catalog.Token) error {
		return g.Authorize(ctx, c, needFor(t.Role, t.AllProjects), "")
	})
	if api.HasCode(err, api.CodeNotFound) && !c.Meets(Admin) {
		// Only those who may list tokens learn which exist.
		return g.Authorize(ctx, c, Admin, "")
	}
	return err
}
