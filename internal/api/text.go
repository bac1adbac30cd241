package api

import (
	"maps"
	"strings"
)

// UnixText returns a script, an argument or a certificate as it would be had
// its file been saved with LF and no byte-order mark. A final CR goes too,
// since a shell's $(cat FILE) leaves one. Text that is nothing but line breaks,
// as in `tr -d "\r"`, is meant, and stays.
func UnixText(text string) string {
	if strings.Trim(text, "\r\n") == "" {
		return text
	}
	return strings.TrimSuffix(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), "\r")
}

// UnixList applies UnixText to a copy of texts.
func UnixList(texts []string) (result []string) {
	for _, text := range texts {
		result = append(result, UnixText(text))
	}
	return result
}

// UnixMap applies UnixText to the values of a copy of texts.
func UnixMap(texts map[string]string) map[string]string {
	result := maps.Clone(texts)
	for key, text := range result {
		result[key] = UnixText(text)
	}
	return result
}

// WithUnixText returns the spec that a build runs. The record keeps the spec as
// it was given, which is what a client compares with its own. Files are left
// byte for byte.
func (s TemplateSpec) WithUnixText() TemplateSpec {
	s.Env, s.Setup, s.Start, s.OnRestore = UnixMap(s.Env), UnixList(s.Setup), UnixList(s.Start), UnixList(s.OnRestore)
	if s.Ready != nil {
		ready := *s.Ready
		ready.Command = UnixList(ready.Command)
		s.Ready = &ready
	}
	return s
}
