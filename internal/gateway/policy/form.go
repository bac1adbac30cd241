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
	return func(yield func(string) bool) {
		for pair := range strings.SplitSeq(form, "&") {
			key, value, _ := strings.Cut(pair, "=")
			if len(key) >= len(name) && len(key) <= 3*len(name) && unescape(key) == name && !yield(unescape(value)) {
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
