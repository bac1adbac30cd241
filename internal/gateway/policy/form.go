package policy

import (
	"encoding/hex"
	"iter"
	"strings"
)

const formType = "application/x-www-form-urlencoded"

func claimsForm(q request) bool {
	return strings.Contains(strings.ToLower(strings.Join(q.Header.Values("Content-Type"), ",")), formType)
}

// valuesIn yields a parameter's values in a query or a form. net/url would drop one
// with a semicolon or a stray %, and all of them in a long query, where most servers do not.
func valuesIn(form, name string) iter.Seq[string] {
	return valuesWhere(form, "&", func(other string) bool { return other == name })
}

// maxNameBytes has room for any name that a preset looks for, with every byte escaped.
const maxNameBytes = 64

// valuesWhere yields the values whose names are wanted. Any one of separators ends a pair.
func valuesWhere(form, separators string, wanted func(name string) bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		for pair := range strings.FieldsFuncSeq(form, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			name, value, _ := strings.Cut(pair, "=")
			if len(name) <= maxNameBytes && wanted(unescape(name)) && !yield(unescape(value)) {
				return
			}
		}
	}
}

func hasValue(form, name string) bool {
	for range valuesIn(form, name) {
		return true
	}
	return false
}

// unescape keeps a % that begins no escape.
func unescape(text string) string {
	text = strings.ReplaceAll(text, "+", " ")
	if !strings.Contains(text, "%") {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if decoded, err := hex.DecodeString(text[i+1 : i+3]); err == nil {
				c, i = decoded[0], i+2
			}
		}
		plain = append(plain, c)
	}
	return string(plain)
}
