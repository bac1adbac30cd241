package api

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"
	"time"
)

// Naming is what a caller chooses about a new object's identity. With
// NamePrefix, hostd adds a random suffix. With neither, the name is made up.
type Naming struct {
	Name       string            `json:"name,omitempty"`
	NamePrefix string            `json:"name_prefix,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
}

// Meta is common to every named object.
type Meta struct {
	ID string `json:"id"`
	Naming
	Project   string    `json:"project"`
	CreatedAt time.Time `json:"created_at"`
	// DeletedAt is set on an object that no longer holds its name. It can be
	// found by ID until it is purged.
	DeletedAt time.Time `json:"deleted_at,omitzero"`
}

// Metadata lets generic code reach the Meta of any object that embeds it.
func (m *Meta) Metadata() *Meta { return m }

// MetaUpdate changes a name or replaces the labels. In this and every other
// update, a nil field is left as it is.
type MetaUpdate struct {
	Name   *string            `json:"name,omitempty"`
	Labels *map[string]string `json:"labels,omitempty"`
}

// Set assigns an update's field to its target, unless the field is nil.
func Set[T any](target, field *T) {
	if field != nil {
		*target = *field
	}
}

const (
	idLength     = 20
	suffixLength = 8
	// MaxNameLength lets any name serve as a host name.
	MaxNameLength = 63
	// MaxLabels bounds an object's labels, and a session's guest metadata.
	MaxLabels = 64
)

var (
	idPattern    = regexp.MustCompile(`^[a-z]{3}_[a-z2-7]{20}$`)
	namePattern  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)
	labelPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/:-]{0,127}$`)
)

// NewID returns a random ID. The prefix is three letters that tell its kind.
func NewID(prefix string) string {
	return prefix + "_" + strings.ToLower(rand.Text()[:idLength])
}

// DeriveID returns the same ID whenever it is given the same seed.
func DeriveID(prefix, seed string) string {
	sum := sha256.Sum256([]byte(seed))
	return prefix + "_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:idLength])
}

// IsID reports whether ref is an ID. No name has that form.
func IsID(ref string) bool { return idPattern.MatchString(ref) }

// NewName returns prefix with a random suffix.
func NewName(prefix string) string {
	return prefix + strings.ToLower(rand.Text()[:suffixLength])
}

// ValidateName checks the name of an object or a project.
func ValidateName(name string) error {
	var v Validator
	v.name("", name, MaxNameLength)
	return v.Err()
}

func (v *Validator) name(path, name string, limit int) {
	switch {
	case !namePattern.MatchString(name):
		v.Addf(path, "%q is not a valid name: start with a letter or digit, then use letters, digits, '.', '_' and '-'", name)
	case len(name) > limit:
		v.Addf(path, "%q is longer than %d characters", name, limit)
	case IsID(name):
		v.Addf(path, "%q has the form of an ID: choose another name", name)
	}
}

func (v *Validator) labels(path string, labels map[string]string) {
	if len(labels) > MaxLabels {
		v.Addf(path, "has %d entries, and the limit is %d", len(labels), MaxLabels)
	}
	for key, value := range Sorted(labels) {
		if !labelPattern.MatchString(key) {
			v.Addf(Key(path, key), "a key is 1 to 128 letters, digits and . _ / : -, and starts with a letter or digit")
		}
		if len(value) > 1024 {
			v.Addf(Key(path, key), "the value is longer than 1024 bytes")
		}
	}
}

// Validate checks the name, the prefix and the labels.
func (n Naming) Validate() error {
	var v Validator
	switch {
	case n.Name != "" && n.NamePrefix != "":
		v.Addf("name_prefix", "give name or name_prefix, not both")
	case n.Name != "":
		v.name("name", n.Name, MaxNameLength)
	case n.NamePrefix != "":
		v.name("name_prefix", n.NamePrefix, MaxNameLength-suffixLength)
	}
	v.labels("labels", n.Labels)
	return v.Err()
}

// Validate checks the fields that are set.
func (u MetaUpdate) Validate() error {
	var v Validator
	if u.Name != nil {
		v.name("name", *u.Name, MaxNameLength)
	}
	if u.Labels != nil {
		v.labels("labels", *u.Labels)
	}
	return v.Err()
}
