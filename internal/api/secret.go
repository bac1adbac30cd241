package api

import (
	"strings"
	"time"
	"unicode"
)

// MaxSecretBytes bounds a secret's value.
const MaxSecretBytes = 16 << 10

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

func (v *Validator) secret(value string) {
	switch {
	case value == "":
		v.Addf("value", "is empty")
	case len(value) > MaxSecretBytes:
		v.Addf("value", "is longer than %d bytes", MaxSecretBytes)
	case strings.ContainsFunc(value, unicode.IsControl):
		v.Addf("value", "holds a line break or another control character, which no HTTP header can carry")
	}
}
