package api

import (
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxTokenRepositories is GitHub's own limit.
const maxTokenRepositories = 500

var (
	awsScopePattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,63}$`)
	awsKeyIDPattern = regexp.MustCompile(`^[^\s/,[:cntrl:]]{1,128}$`)
	// oauthScopePattern is scope-token in RFC 6749.
	oauthScopePattern      = regexp.MustCompile(`^[\x21\x23-\x5b\x5d-\x7e]+$`)
	gitHubNamePattern      = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,100}$`)
	gitHubNumberPattern    = regexp.MustCompile(`^[1-9][0-9]{0,18}$`)
	gatewaysOwnTokenParams = []string{"grant_type", "client_id", "client_secret", "refresh_token", "scope"}
)

// IsAWSScopeName reports whether text can be a region or a service in a signature.
func IsAWSScopeName(text string) bool { return awsScopePattern.MatchString(text) }

// IsAWSKeyID reports whether text can be an access key's ID in a signature.
func IsAWSKeyID(text string) bool { return awsKeyIDPattern.MatchString(text) }

func (v *Validator) awsCredential(c *Credential) {
	if c.AccessKeyID != "" && !IsAWSKeyID(c.AccessKeyID) {
		v.Addf("credential.access_key_id", "is not an access key's ID, which has up to 128 characters and no space, slash or comma")
	}
	if c.Region != "" && !IsAWSScopeName(c.Region) {
		v.Addf("credential.region", `%q is not a region such as "us-east-1"`, c.Region)
	}
	if c.Service != "" && !IsAWSScopeName(c.Service) {
		v.Addf("credential.service", `%q is not a service's signing name, such as "s3" or "execute-api"`, c.Service)
	}
	if c.Service != "" && c.Region == "" {
		v.Addf("credential.region", "is required with service, since a signature names both")
	}
}

func (v *Validator) oauth2Credential(c *Credential) {
	if c.TokenURL == "" {
		v.Addf("credential.token_url", "is required: give the URL of the service's token endpoint")
	}
	v.tokenEndpoint("credential.token_url", c.TokenURL, c.AllowPlaintext)
	if c.ClientID == "" || strings.ContainsFunc(c.ClientID, unicode.IsControl) {
		v.Addf("credential.client_id", "is required, and cannot hold a control character")
	}
	OneOf(v, "credential.grant_type", c.GrantType, GrantClientCredentials, GrantRefreshToken)
	for name, set := range Sorted(map[string]bool{"scopes": len(c.Scopes) > 0, "token_params": len(c.TokenParams) > 0}) {
		if set && c.GrantType == GrantRefreshToken {
			v.Addf("credential."+name, "has no effect on a refresh token, which keeps what it was granted: remove it")
		}
	}
	for i, scope := range c.Scopes {
		if !oauthScopePattern.MatchString(scope) {
			v.Addf(Index("credential.scopes", i), "%q is not one scope: list each by itself, with no space or quotation mark", scope)
		}
	}
	for name := range Sorted(c.TokenParams) {
		if name == "" || slices.Contains(gatewaysOwnTokenParams, name) {
			v.Addf(Key("credential.token_params", name), "is not a parameter that a rule can add: the gateway sets %s", strings.Join(gatewaysOwnTokenParams, ", "))
		}
	}
}

func (v *Validator) gitHubCredential(c *Credential) {
	if !gitHubNamePattern.MatchString(c.AppID) {
		v.Addf("credential.app_id", "give the app's ID or its client ID, as its settings page shows them")
	}
	if !gitHubNumberPattern.MatchString(c.InstallationID) {
		v.Addf("credential.installation_id", "give the number that ends the address of the installation's settings page")
	}
	v.tokenEndpoint("credential.api_url", c.APIURL, c.AllowPlaintext)
	if len(c.Repositories) > maxTokenRepositories {
		v.Addf("credential.repositories", "has %d entries, and the limit is %d", len(c.Repositories), maxTokenRepositories)
		return
	}
	for i, name := range c.Repositories {
		if !gitHubNamePattern.MatchString(name) {
			v.Addf(Index("credential.repositories", i), "%q is not a repository's name: leave out its owner", name)
		}
	}
	for name, level := range Sorted(c.Permissions) {
		if !gitHubNamePattern.MatchString(name) || !slices.Contains([]string{"read", "write", "admin"}, level) {
			v.Addf(Key("credential.permissions", name), `give a permission, such as contents, the level "read", "write" or "admin"`)
		}
	}
}

// tokenEndpoint checks a URL that a secret is sent to. It does not quote one that may hold a password.
func (v *Validator) tokenEndpoint(path, text string, allowPlaintext bool) {
	if text == "" {
		return
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.Fragment != "" || !hasHostAndPort(u):
		v.Addf(path, `is not a URL such as "https://example.com/path", with no user, password or fragment`)
	case u.Scheme == "http" && !allowPlaintext:
		v.Addf(path, "would get the secret without TLS: use https, or set allow_plaintext")
	}
}

func hasHostAndPort(u *url.URL) bool {
	_, notAddress := netip.ParseAddr(u.Hostname())
	port, notPort := strconv.ParseUint(u.Port(), 10, 16)
	return (notAddress == nil || egressHostPattern.MatchString(CanonicalHost(u.Hostname()))) && (u.Port() == "" || notPort == nil && port > 0)
}
