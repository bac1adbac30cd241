package sso

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadFlagsAreRefusedWithTheirName(t *testing.T) {
	for want, config := range map[string]Config{
		"go together":        {Issuer: "https://id.test"},
		"not an https URL":   {Issuer: "http://id.test", ClientID: "c", Roles: []string{"g=p:write"}},
		"GROUP=PROJECT:ROLE": {Issuer: "https://id.test", ClientID: "c", Roles: []string{"p:write"}},
		"the role must be":   {Issuer: "https://id.test", ClientID: "c", Roles: []string{"g=p:single-session"}},
		"not a valid name":   {Issuer: "https://id.test", ClientID: "c", Roles: []string{"g=a/b:write"}},
	} {
		if _, err := config.Open(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", config, err, want)
		}
	}
}

func TestAPersonGetsTheGreatestRoleOfTheirGroups(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("\ufeffs3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	roles := []string{"cn=pay,dc=test=billing:write", "staff=billing:read-only", "staff=*:read-only", "root=*:admin"}
	p, err := Config{Issuer: "https://id.test", ClientID: "c", SecretFile: file, Roles: roles}.Open()
	if err != nil || p.secret != "s3cret" {
		t.Fatalf("got %+v, %v", p, err)
	}
	s, err := p.rights("me", groupsIn([]any{"staff", "cn=pay,dc=test"}))
	if got := fmt.Sprintf("%s %v %s", s.Project, s.Roles, s.Everywhere); err != nil || got != "billing map[billing:write] read-only" {
		t.Errorf("got %s, %v", got, err)
	}
}
