package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	// LinkLife is how long a link to the console can wait to be used.
	LinkLife = 10 * time.Minute
	// SignInLife is how long a sign-in lasts.
	SignInLife = 12 * time.Hour

	// A link's secret leads to another record than the same text would as a sign-in's.
	linkKind, signInKind = "lnk", "sin"
)

var errSignedOut = api.Errorf(api.CodeUnauthenticated, "the sign-in has ended: sign in again")

// Greater returns the role that may do more. It takes no RoleSession.
func Greater(a, b api.Role) api.Role {
	order := []api.Role{api.RoleReadOnly, api.RoleWrite, api.RoleAdmin}
	if slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// Rights returns a sign-in that may do just what c may.
func (c Caller) Rights() (catalog.SignIn, error) {
	if !c.Meets(Read) {
		return catalog.SignIn{}, api.Errorf(api.CodeForbidden, "a token with the role %q cannot use the console: use one that can read the project", c.role)
	}
	s := catalog.SignIn{Name: c.Name, Project: c.Project, TokenProject: c.tokenProject, TokenID: c.tokenID}
	if c.allProjects {
		s.Everywhere = c.role
	} else {
		s.Roles = map[string]api.Role{c.Project: c.role}
	}
	return s, nil
}

// CreateLink returns the secret of a link that gives c's rights once.
func (g Guard) CreateLink(ctx context.Context, c Caller) (secret string, expiresAt time.Time, _ error) {
	s, err := c.Rights()
	if err != nil {
		return "", expiresAt, err
	}
	secret, s.ExpiresAt = rand.Text(), time.Now().UTC().Add(LinkLife)
	return secret, s.ExpiresAt, g.Catalog.CreateSignIn(ctx, api.DeriveID(linkKind, secret), s)
}

// SpendLink returns a link's rights, to the first caller on any host.
func (g Guard) SpendLink(ctx context.Context, secret string) (catalog.SignIn, error) {
	s, err := g.Catalog.TakeSignIn(ctx, api.DeriveID(linkKind, secret))
	if err == nil {
		err = g.checkSignIn(ctx, s)
	}
	if api.HasCode(err, api.CodeUnauthenticated) {
		err = api.Errorf(api.CodeUnauthenticated, "this link has been used, or has expired: get another with `cairn console`")
	}
	return s, err
}

// SignIn begins a sign-in, and returns the secret that its browser keeps. The API does not take that.
func (g Guard) SignIn(ctx context.Context, s catalog.SignIn) (secret string, _ error) {
	secret, s.ExpiresAt = rand.Text(), time.Now().UTC().Add(SignInLife)
	return secret, g.Catalog.CreateSignIn(ctx, api.DeriveID(signInKind, secret), s)
}

// Visitor is someone who is signed in.
type Visitor struct {
	Caller
	Record catalog.SignIn
	// Token lets a part of hostd call the API as the visitor, on any host. It must never be given out.
	Token string

	id string
}

// Visitor returns who holds a sign-in's secret.
func (g Guard) Visitor(ctx context.Context, secret string) (Visitor, error) {
	id := api.DeriveID(signInKind, secret)
	s, err := g.signIn(ctx, id)
	if err != nil {
		return Visitor{}, err
	}
	caller, err := signedInCaller(s, s.Project)
	return Visitor{Caller: caller, Record: s, Token: g.signInToken(s.Project, id), id: id}, err
}

// SwitchProject has a visitor look at another of their projects.
func (g Guard) SwitchProject(ctx context.Context, v Visitor, project string) error {
	_, err := signedInCaller(v.Record, project)
	if err := cmp.Or(api.ValidateName(project), err); err != nil {
		return err
	}
	v.Record.Project = project
	return g.Catalog.UpdateSignIn(ctx, v.id, v.Record)
}

// SignOut ends a sign-in on every host.
func (g Guard) SignOut(ctx context.Context, v Visitor) error {
	_, err := g.Catalog.TakeSignIn(ctx, v.id)
	return err
}

func (g Guard) signInToken(project, id string) string {
	return api.FormatToken(project, id, g.Key.Sum("sign-in token", []byte(id)))
}

func (g Guard) isSignInToken(token, project, id string) bool {
	return strings.HasPrefix(id, signInKind+"_") && subtle.ConstantTimeCompare([]byte(token), []byte(g.signInToken(project, id))) == 1
}

func (g Guard) signIn(ctx context.Context, id string) (catalog.SignIn, error) {
	s, err := g.Catalog.SignIn(ctx, id)
	if err != nil {
		return s, err
	}
	return s, g.checkSignIn(ctx, s)
}

func (g Guard) checkSignIn(ctx context.Context, s catalog.SignIn) error {
	now := time.Now()
	if !now.Before(s.ExpiresAt) {
		return errSignedOut
	}
	if s.TokenID == "" {
		return nil
	}
	t, err := g.Catalog.Tokens.Get(ctx, s.TokenProject, s.TokenID)
	if api.HasCode(err, api.CodeNotFound) || err == nil && t.Expired(now) {
		return errSignedOut
	}
	return err
}

func signedInCaller(s catalog.SignIn, project string) (Caller, error) {
	role := Greater(s.Everywhere, s.Roles[project])
	if role == "" {
		return Caller{}, api.Errorf(api.CodeForbidden, "%s has no role in the project %q", s.Name, project)
	}
	return Caller{
		Project: project, Name: s.Name, role: role, expiresAt: s.ExpiresAt, tokenProject: s.TokenProject, tokenID: s.TokenID,
		allProjects: role == s.Everywhere, readsAll: s.Everywhere != "",
	}, nil
}
