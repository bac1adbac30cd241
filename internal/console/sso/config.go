// Package sso signs people in through an OpenID Connect provider, and gives them roles by their groups.
package sso

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// everyProject stands for all projects in a mapping.
const everyProject = "*"

// Config is hostd's --oidc flags.
type Config struct {
	Issuer, ClientID, SecretFile, GroupsClaim string
	Scopes                                    []string
	// Roles are each GROUP=PROJECT:ROLE.
	Roles []string
}

type mapping struct {
	group, project string
	role           api.Role
}

// Open checks the flags, and returns nil if there is no issuer. It does not call the
// provider, since hostd must start while that is down.
func (c Config) Open() (*Provider, error) {
	if c.Issuer == "" && c.ClientID == "" && c.SecretFile == "" && len(c.Roles) == 0 {
		return nil, nil
	}
	if c.Issuer == "" || c.ClientID == "" || len(c.Roles) == 0 {
		return nil, errors.New("--oidc-issuer, --oidc-client-id and at least one --oidc-role go together")
	}
	u, err := url.Parse(c.Issuer)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || !net.ParseIP(u.Hostname()).IsLoopback()) {
		return nil, fmt.Errorf("--oidc-issuer %q is not an https URL, or an http one on a loopback address", c.Issuer)
	}
	p := &Provider{config: c}
	for _, text := range c.Roles {
		m, err := parseMapping(text)
		if err != nil {
			return nil, fmt.Errorf("--oidc-role %q: %w", text, err)
		}
		p.mappings = append(p.mappings, m)
	}
	if c.SecretFile != "" {
		secret, err := os.ReadFile(c.SecretFile)
		if err != nil {
			return nil, fmt.Errorf("--oidc-client-secret-file: %w", err)
		}
		p.secret = strings.TrimSpace(strings.TrimPrefix(string(secret), "\ufeff"))
	}
	return p, nil
}

func parseMapping(text string) (mapping, error) {
	// A group from a directory has signs of its own, as in cn=billing.
	at := strings.LastIndex(text, "=")
	project, role, paired := strings.Cut(text[at+1:], ":")
	if at < 1 || !paired {
		return mapping{}, errors.New("it is not of the form GROUP=PROJECT:ROLE")
	}
	m := mapping{group: text[:at], project: project, role: api.Role(role)}
	if access.Greater("", m.role) == "" {
		return m, fmt.Errorf("the role must be %s, %s or %s", api.RoleReadOnly, api.RoleWrite, api.RoleAdmin)
	}
	if project == everyProject {
		return m, nil
	}
	return m, api.ValidateName(project)
}

// rights gives a person, in each project, the greatest role of any of their groups.
func (p *Provider) rights(name string, groups map[string]bool) (catalog.SignIn, error) {
	s := catalog.SignIn{Name: "oidc:" + name, Roles: map[string]api.Role{}}
	for _, m := range p.mappings {
		switch {
		case !groups[m.group]:
		case m.project == everyProject:
			s.Everywhere = access.Greater(s.Everywhere, m.role)
		default:
			s.Roles[m.project] = access.Greater(s.Roles[m.project], m.role)
			if s.Project == "" {
				s.Project = m.project
			}
		}
	}
	if s.Project == "" && s.Everywhere == "" {
		return s, api.Errorf(api.CodeForbidden, "%s is in no group that has a role here: ask whoever runs hostd to add an --oidc-role", name)
	}
	if s.Project == "" {
		s.Project = api.DefaultProject
	}
	return s, nil
}
