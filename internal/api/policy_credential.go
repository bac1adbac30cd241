package api

import (
	"regexp"
	"strings"
	"unicode"
)

var placeholderEnv = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Credential is a secret that the gateway adds to requests.
type Credential struct {
	SecretID       string `json:"secret_id"`
	Header         string `json:"header,omitempty"`
	Prefix         string `json:"prefix,omitempty"`
	Username       string `json:"username,omitempty"`
	Env            string `json:"env,omitempty"`
	AllowPlaintext bool   `json:"allow_plaintext,omitempty"`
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
	if c.Env != "" && !placeholderEnv.MatchString(c.Env) {
		v.Addf("credential.env", "%q is not the name of an environment variable", c.Env)
	}
}
