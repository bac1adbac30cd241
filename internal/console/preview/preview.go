// Package preview lays out a write for a person to read. All that it returns is plain text.
package preview

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A Field is one header.
type Field struct{ Name, Value string }

// Write is a request, an answer or an email.
type Write struct {
	// Line is a request's method and URL, or an answer's status.
	Line   string
	Header []Field
	Body   string
	Email  *Email
	// Cut is true if some of the body is not shown.
	Cut bool
}

// Proposed shows up to limit bytes of a proposal's body.
func Proposed(w api.ProposedWrite, limit int) *Write {
	if w.Protocol == api.ProtocolSMTP {
		return email(w.From, w.To, w.Body, limit)
	}
	scheme, host := "http", net.JoinHostPort(w.Host, strconv.Itoa(w.Port))
	if w.TLS {
		scheme = "https"
	}
	if w.TLS && w.Port == 443 || !w.TLS && w.Port == 80 {
		host = w.Host
	}
	shown := message(w.Method+" "+scheme+"://"+host+w.Target, w.Header, w.Body, limit)
	if w.Authority != "" && w.Authority != host {
		shown.Header = append(shown.Header, Field{"Host", w.Authority})
	}
	return shown
}

// Recorded shows what the ledger kept of an action's request, and is nil if that is nothing.
func Recorded(a api.Action, r *api.RecordedRequest, limit int) (shown *Write) {
	switch {
	case r == nil:
		return nil
	case a.Method == api.MethodMail && r.Header["Envelope-To"] != nil:
		shown = email(strings.Join(r.Header["Envelope-From"], ""), r.Header["Envelope-To"], r.Body, limit)
	default:
		shown = message(strings.TrimSuffix(a.Method+" "+a.Origin+a.Path+"?"+r.Query, "?"), r.Header, r.Body, limit)
	}
	shown.Cut = shown.Cut || r.Partial
	return shown
}

// Answer is nil if r is.
func Answer(r *api.Response, limit int) *Write {
	if r == nil {
		return nil
	}
	return message(strconv.Itoa(r.Status), r.Header, r.Body, limit)
}

func message(line string, header map[string][]string, body []byte, limit int) *Write {
	w := &Write{Line: line, Cut: len(body) > limit}
	for name, values := range api.Sorted(header) {
		for _, value := range values {
			w.Header = append(w.Header, Field{name, value})
		}
	}
	w.Body = indented(body[:min(len(body), limit)])
	return w
}

// maxOpenings bounds what indenting adds, which grows with the square of the depth.
const maxOpenings = 200

// indented changes only the space between JSON's tokens, so a repeated key is still seen twice.
func indented(body []byte) string {
	var out bytes.Buffer
	shallow := bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= maxOpenings
	if shallow && json.Indent(&out, body, "", "  ") == nil {
		body = out.Bytes()
	}
	return Lines(body)
}

// Lines ends each line of text as a page does.
func Lines(text []byte) string { return strings.ReplaceAll(string(text), "\r\n", "\n") }

// Visible spells out each character that would not be seen, or that would change how its neighbours
// are: controls, marks of direction, fillers, and bytes that are not UTF-8. It keeps tabs and line feeds.
func Visible(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '\n', r == '\t', ' ' <= r && r <= '~':
			out = append(out, byte(r))
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, "⟨0x%02X⟩", text[0])
		case !unicode.IsGraphic(r), unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
			out = fmt.Appendf(out, "⟨U+%04X⟩", r)
		default:
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return out
}
