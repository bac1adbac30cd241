package api

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// MaxSecretBytes bounds a secret's value.
const MaxSecretBytes = 16 << 10

// privateKeyFile matches the one kind of value that may have several lines. The gateway signs with it, and does not send it.
var privateKeyFile = regexp.MustCompile(`^\x{feff}?\s*-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s]+-----END [A-Z ]*PRIVATE KEY-----\s*$`)

// Secret is a credential that only the gateway can read. The API never
// returns its value.
type Secret struct {
	Meta
	// Revision rises with each new value.
	Revision int64 `json:"revision"`
	// ValueVersion is remembered for Terraform's value_wo_version.
	ValueVersion int64     `json:"value_version,omitempty"`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
}

// SecretCreate makes a secret.
type SecretCreate struct {
	Naming
	Value        string    `json:"value"`
	ValueVersion int64     `json:"value_version,omitempty"`
	ExpiresAt    time.Time `json:"expires_at,omitzero"`
}

// SecretUpdate rotates a secret in place. A zero ExpiresAt means never.
type SecretUpdate struct {
	MetaUpdate
	Value        *string    `json:"value,omitempty"`
	ValueVersion *int64     `json:"value_version,omitempty"`
	ExpiresAt    *time.Time `json:"expires_at,omitempty"`
}

// Validate checks the request. Its errors never quote the value.
func (c SecretCreate) Validate() error {
	var v Validator
	v.Nest("", c.Naming.Validate())
	v.secret(c.Value)
	return v.Err()
}

// Validate checks the fields that are set. Its errors never quote the value.
func (u SecretUpdate) Validate() error {
	var v Validator
	v.Nest("", u.MetaUpdate.Validate())
	if u.Value != nil {
		v.secret(*u.Value)
	}
	return v.Err()
}

// TrimSecret returns the value that a file holds, less the blank lines and
// spaces around it. Text with no line break keeps its spaces, so that a password
// can still end in one. An indented JSON object is put on one line.
func TrimSecret(text string) string {
	text = strings.TrimPrefix(text, "\ufeff")
	if !strings.ContainsAny(text, "\r\n") {
		return text
	}
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") || !strings.ContainsAny(text, "\r\n") {
		return text
	}
	var line bytes.Buffer
	if err := json.Compact(&line, []byte(text)); err != nil {
		return text // which Validate refuses
	}
	return line.String()
}

func (v *Validator) secret(value string) {
	switch {
	case value == "":
		v.Addf("value", "is empty")
	case len(value) > MaxSecretBytes:
		v.Addf("value", "is longer than %d bytes", MaxSecretBytes)
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		v.Addf("value", "is not UTF-8 text: if it comes from a file, save it as UTF-8")
	case strings.HasPrefix(value, "{") && strings.ContainsAny(value, "\r\n") && !json.Valid([]byte(value)):
		v.Addf("value", "has several lines, and is not valid JSON: check its quotes, commas and braces")
	case strings.ContainsFunc(value, unicode.IsControl) && !privateKeyFile.MatchString(value):
		v.Addf("value", "holds a line break or another control character, which no HTTP header can carry: give the secret alone, on one line, or a private key's whole .pem file")
	}
}
