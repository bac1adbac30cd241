package api

import (
	"regexp"
	"strings"
)

// MaxCandidates bounds the matches that Ambiguous lists.
const MaxCandidates = 10

var idPrefixPattern = regexp.MustCompile(`^[a-z]{3}_[a-z2-7]{1,19}$`)

// IsIDPrefix reports whether ref could be the beginning of an ID, and not the
// whole of one. A name may have this form too, and is then what ref means.
func IsIDPrefix(ref string) bool { return idPrefixPattern.MatchString(ref) }

// Ambiguous is the error for a prefix that several IDs have.
func Ambiguous(kind, prefix string, candidates []string) error {
	listed := strings.Join(candidates[:min(len(candidates), MaxCandidates)], ", ")
	if len(candidates) > MaxCandidates {
		listed += " and more"
	}
	return Errorf(CodeInvalid, "%q begins the ID of more than one %s (%s): give more of it", prefix, kind, listed)
}
