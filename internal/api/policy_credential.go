package api

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"
)

// The values of Credential.Type.
const (
	CredentialStatic    = "static"
	CredentialAWS       = "aws_sigv4"
	CredentialOAuth2    = "oauth2"
	CredentialGitHubApp = "github_app"
)

// The values of Credential.GrantType.
const (
	GrantClientCredentials = "client_credentials"
	GrantRefreshToken      = "refresh_token"
)

var placeholderEnv = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Credential is a secret that the gateway adds to requests, signs them with, or gets tokens by.
type Credential struct {
	SecretID       string `json:"secret_id"`
	Header         string `json:"header,omitempty"`
	Prefix         string `json:"prefix,omitempty"`
	Username       string `json:"username,omitempty"`
	Env            string `json:"env,omitempty"`
	AllowPlaintext bool   `json:"allow_plaintext,omitempty"`
	Type           string `json:"type,omitempty"`

	AccessKeyID string `json:"access_key_id,omitempty"`
	Region      string `json:"region,omitempty"`
	Service     string `json:"service,omitempty"`

	TokenURL    string            `json:"token_url,omitempty"`
	ClientID    string            `json:"client_id,omitempty"`
	GrantType   string            `json:"grant_type,omitempty"`
	Scopes      []string          `json:"scopes,omitempty"`
	TokenParams map[string]string `json:"token_params,omitempty"`

	AppID          string            `json:"app_id,omitempty"`
	InstallationID string            `json:"installation_id,omitempty"`
	APIURL         string            `json:"api_url,omitempty"`
	Repositories   []string          `json:"repositories,omitempty"`
	Permissions    map[string]string `json:"permissions,omitempty"`
}

// UsesTokens reports whether the secret is exchanged for tokens. c may be nil.
func (c *Credential) UsesTokens() bool {
	return c != nil && (c.Type == CredentialOAuth2 || c.Type == CredentialGitHubApp)
}

// Signs reports whether requests are signed with the secret. c may be nil.
func (c *Credential) Signs() bool { return c != nil && c.Type == CredentialAWS }

// attributesByType says, of each attribute that only one type takes, whether it is set.
func (c *Credential) attributesByType() map[string]map[string]bool {
	return map[string]map[string]bool{
		CredentialStatic: {"header": c.Header != "", "prefix": c.Prefix != "", "username": c.Username != ""},
		CredentialAWS:    {"access_key_id": c.AccessKeyID != "", "region": c.Region != "", "service": c.Service != ""},
		CredentialOAuth2: {
			"token_url": c.TokenURL != "", "client_id": c.ClientID != "", "grant_type": c.GrantType != "",
			"scopes": len(c.Scopes) > 0, "token_params": len(c.TokenParams) > 0,
		},
		CredentialGitHubApp: {
			"app_id": c.AppID != "", "installation_id": c.InstallationID != "", "api_url": c.APIURL != "",
			"repositories": len(c.Repositories) > 0, "permissions": len(c.Permissions) > 0,
		},
	}
}

func (v *Validator) egressCredential(r EgressRule) {
	c := r.Credential
	if c == nil {
		return
	}
	if CanonicalHost(r.Host) == "*" {
		v.Addf("credential", `a rule for "*" would hand the secret to any host: name the host`)
	}
	if c.SecretID == "" {
		v.Addf("credential.secret_id", "is required")
	}
	OneOf(v, "credential.type", c.Type, CredentialStatic, CredentialAWS, CredentialOAuth2, CredentialGitHubApp)
	kind, byType := cmp.Or(c.Type, CredentialStatic), c.attributesByType()
	if byType[kind] == nil {
		return
	}
	if kind != CredentialStatic && r.Protocol == ProtocolSMTP {
		v.Addf("credential.type", "%q is for HTTP, and email takes only a username and its password: remove type", kind)
		return
	}
	for owner, attributes := range Sorted(byType) {
		for name, set := range Sorted(attributes) {
			if set && owner != kind {
				v.Addf("credential."+name, "is for the type %q, and this credential is %q: remove it, or change type", owner, kind)
			}
		}
	}
	switch kind {
	case CredentialStatic:
		v.staticCredential(c)
	case CredentialAWS:
		v.awsCredential(c)
	case CredentialOAuth2:
		v.oauth2Credential(c)
	case CredentialGitHubApp:
		v.gitHubCredential(c)
	}
	if c.Env != "" && !placeholderEnv.MatchString(c.Env) {
		v.Addf("credential.env", "%q is not the name of an environment variable", c.Env)
	}
}

func (v *Validator) staticCredential(c *Credential) {
	switch {
	case c.Username != "" && (c.Header != "" || c.Prefix != ""):
		v.Addf("credential.username", "give header and prefix, or username, not both")
	case c.Username == "" && c.Header == "":
		v.Addf("credential.header", `give header, such as "Authorization", or username for HTTP Basic`)
	case c.Header != "":
		v.egressHeader("credential.header", c.Header)
	case strings.Contains(c.Username, ":") || strings.ContainsFunc(c.Username, unicode.IsControl):
		v.Addf("credential.username", "cannot hold a colon or a control character")
	}
	if strings.ContainsFunc(c.Prefix, unicode.IsControl) {
		v.Addf("credential.prefix", "cannot hold a control character")
	}
}
