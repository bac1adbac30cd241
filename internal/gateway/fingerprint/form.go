package fingerprint

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
)

// maxFields bounds a form. One with more is compared as it was sent.
const maxFields = 10_000

// field is one entry of a query or a form.
type field struct {
	name, value string
	// manner is whatever else sets it apart, such as a part's headers.
	manner string
}

// mannerUnescaped marks a field with a broken escape, whose value is the pair as it was sent.
const mannerUnescaped = "unescaped"

func parseForm(text string) (fields []field) {
	if strings.Count(text, "&") >= maxFields {
		return []field{{value: text, manner: "whole"}}
	}
	for pair := range strings.SplitSeq(text, "&") {
		rawName, rawValue, assigned := strings.Cut(pair, "=")
		name, err1 := url.QueryUnescape(rawName)
		value, err2 := url.QueryUnescape(rawValue)
		switch {
		case pair == "":
		case err1 != nil || err2 != nil:
			fields = append(fields, field{name: rawName, value: pair, manner: mannerUnescaped})
		case !assigned:
			fields = append(fields, field{name: name, manner: "bare"})
		default:
			fields = append(fields, field{name: name, value: value})
		}
	}
	return fields
}

// parseMultipart returns nil for a body that is malformed or has no parts.
func parseMultipart(data []byte, boundary string) (fields []field) {
	for parts := multipart.NewReader(bytes.NewReader(data), boundary); len(fields) < maxFields; {
		part, err := parts.NextRawPart()
		if afterLastPart(err) {
			return fields
		}
		if err != nil {
			return nil
		}
		var value strings.Builder
		if _, err := io.Copy(&value, part); err != nil {
			return nil
		}
		fields = append(fields, field{name: part.FormName(), value: value.String(), manner: fmt.Sprintf("%q", part.Header)})
	}
	return nil
}

// afterLastPart is false for a body that is cut short, whose error merely wraps io.EOF.
func afterLastPart(err error) bool { return errors.Is(err, io.EOF) && errors.Unwrap(err) == nil }

// formSteps splits metadata[order] and metadata.order alike.
func formSteps(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '[' || r == ']' || r == '.' })
}

func (d digest) form(fields []field, skip func(name string) bool) {
	fields = slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return skip(f.name) })
	// Fields under one name, or in one list such as items[][sku] and items[][count],
	// mean something by their order.
	list := func(f field) string { name, _, _ := strings.Cut(f.name, "[]"); return name }
	slices.SortStableFunc(fields, func(a, b field) int { return strings.Compare(list(a), list(b)) })
	d.fields(fields)
}

func (d digest) fields(fields []field) {
	for _, f := range fields {
		d.text("+", f.name, f.value, f.manner)
	}
	d.text("")
}
