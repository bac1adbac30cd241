// Package scrub takes a guest's own credentials out of a request that is to be kept.
//
// The gateway does not know their values, as package redact knows a secret's, so it
// goes by the names that they commonly have. It errs towards removing too much.
package scrub

import (
	"bytes"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Removed takes the place of a credential.
const Removed = "[removed]"

// A name is a credential's if it ends in one of these, whatever its case and punctuation.
var secretEndings = strings.Fields(`
	authorization authentication cookie credential credentials token jwt bearer assertion verifier
	secret password passwd passphrase pwd apikey accesskey secretkey privatekey authkey
`)

// These mark a credential in a header or a query. In a body they are as likely to be the point of the request.
var secretEndingsInHead = strings.Fields(`key auth signature sig session sessionid sid dpop hmac pass code`)

func squeeze(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 'a' || r > 'z' {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func endsInAny(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

func secretInBody(name string) bool { return endsInAny(squeeze(name), secretEndings) }

func secretInHead(name string) bool {
	name = squeeze(name)
	// An idempotency key is what one asks the service about, to resolve a doubt.
	return endsInAny(name, secretEndings) || endsInAny(name, secretEndingsInHead) && !strings.HasSuffix(name, "idempotencykey")
}

// Header returns a copy of h without credentials, nor the values of the headers in also.
func Header(h http.Header, also ...string) http.Header {
	clean := make(http.Header, len(h))
	for name, values := range h {
		switch {
		case secretInHead(name) || slices.ContainsFunc(also, func(other string) bool { return strings.EqualFold(other, name) }):
			clean[name] = []string{Removed}
		case name == "Referer":
			page, _, _ := strings.Cut(values[0], "?")
			clean[name] = []string{page}
		default:
			clean[name] = slices.Clone(values)
		}
	}
	return clean
}

// Query returns a URL's raw query without credentials.
func Query(raw string) string { return form(raw, secretInHead) }

func form(text string, secret func(name string) bool) string {
	pairs := strings.Split(text, "&")
	for i, pair := range pairs {
		rawName, _, assigned := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(rawName)
		if err != nil {
			name = rawName
		}
		if assigned && secret(name) {
			pairs[i] = rawName + "=" + Removed
		}
	}
	return strings.Join(pairs, "&")
}

// Each of these has a name as its first group, and its value as the second. They
// take a value that is cut short, which no parser would.
var (
	jsonMember = regexp.MustCompile(`"([\w.-]+)"\s*:\s*("(?:[^"\\]|\\.)*"?|-?\d+)`)
	formPart   = regexp.MustCompile(`(?is)form-data; *name="?([^"\r\n;]+).*?\r\n\r\n(.*)`)
)

// Body returns a copy of a body, or of its start, without the credentials in its
// JSON members or its form's fields.
func Body(contentType string, data []byte) []byte {
	// JSON comes under any type, since curl labels whatever it is given as a form.
	data = replace(jsonMember, data, `"`+Removed+`"`)
	switch kind, params, _ := mime.ParseMediaType(contentType); kind {
	case "application/x-www-form-urlencoded":
		return []byte(form(string(data), secretInBody))
	case "multipart/form-data":
		boundary := []byte("\r\n--" + params["boundary"])
		parts := bytes.Split(data, boundary)
		for i, part := range parts {
			parts[i] = replace(formPart, part, Removed)
		}
		return bytes.Join(parts, boundary)
	}
	return data
}

func replace(field *regexp.Regexp, data []byte, with string) []byte {
	var clean bytes.Buffer
	copied := 0
	for _, at := range field.FindAllSubmatchIndex(data, -1) {
		if secretInBody(string(data[at[2]:at[3]])) {
			clean.Write(data[copied:at[4]])
			clean.WriteString(with)
			copied = at[5]
		}
	}
	clean.Write(data[copied:])
	return clean.Bytes()
}
