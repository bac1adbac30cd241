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
	secrets passwords cookies apikeys secretstring secretbinary passwordconfirmation cardnumber cvc cvv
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

// withinSecret reports whether a form's field is part of a credential, as password[new] is.
func withinSecret(name string) bool {
	for step := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '[' || r == '.' }) {
		if secretInBody(step) {
			return true
		}
	}
	return false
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
		if assigned && (secret(name) || withinSecret(name)) {
			pairs[i] = rawName + "=" + Removed
		}
	}
	return strings.Join(pairs, "&")
}

var partName = regexp.MustCompile(`(?i)[;\s]name="?([^"\r\n;]+)`)

// Body returns a copy of a body, or of its start, without the credentials in its
// JSON members or its form's fields.
func Body(contentType string, data []byte) []byte {
	kind, params, _ := mime.ParseMediaType(contentType)
	if kind == "multipart/form-data" {
		return multipart(data, []byte("\r\n--"+params["boundary"]))
	}
	// JSON comes under any type, since curl labels whatever it is given as a form.
	data = members(data)
	if kind == "application/x-www-form-urlencoded" && !bytes.HasPrefix(data, []byte("{")) {
		return []byte(form(string(data), secretInBody))
	}
	return data
}

func multipart(data, boundary []byte) []byte {
	const blankLine = "\r\n\r\n"
	parts := bytes.Split(data, boundary)
	for i, part := range parts {
		head, _, whole := bytes.Cut(part, []byte(blankLine))
		if name := partName.FindSubmatch(head); whole && name != nil && secretInBody(string(name[1])) {
			parts[i] = slices.Concat(head, []byte(blankLine+Removed))
		} else {
			parts[i] = members(part)
		}
	}
	return bytes.Join(parts, boundary)
}
