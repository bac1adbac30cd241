package preview

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/emersion/go-message/mail"
	"golang.org/x/net/html"
)

const (
	maxParts = 50
	// maxMultiparts bounds the nesting, through each level of which every byte is read.
	maxMultiparts = 50
)

// Email is a message as a mail program would show it.
type Email struct {
	Subject string
	// Header has the envelope too, since that alone decides who gets the message, unless From and To say just the same.
	Header      []Field
	Parts       []Part
	Attachments []Attachment
}

// Part is one version of the text. Recipients may see any of them.
type Part struct {
	Text string
	// Markup is the source of a part in HTML, and Text is then its words and links.
	Markup string
}

// Attachment is any other part.
type Attachment struct {
	Name, Type string
	Bytes      int64
}

// email gives the message's source as the Body, and leaves that to speak for what it cannot parse.
func email(from string, to []string, source []byte, limit int) *Write {
	e := &Email{Header: []Field{{"Sent by", from}, {"Delivered to", strings.Join(to, ", ")}}}
	w := &Write{Email: e, Body: Lines(source[:min(len(source), limit)])}
	tangled := bytes.Count(bytes.ToLower(source), []byte("multipart/")) > maxMultiparts
	reader, err := mail.CreateReader(bytes.NewReader(source))
	if err == nil && !tangled {
		e.readHeader(reader.Header)
		e.dropRepeatedEnvelope()
		w.Cut, err = e.readParts(reader, limit)
	}
	if err != nil || tangled {
		e.Parts, e.Attachments, w.Cut = []Part{{Text: w.Body}}, nil, false
	}
	// The text may fit while a header or an attachment does not.
	w.Cut = w.Cut || len(source) > limit
	return w
}

func (e *Email) readHeader(header mail.Header) {
	for _, name := range []string{"Subject", "From", "To", "Cc", "Bcc", "Reply-To"} {
		for fields := header.FieldsByKey(name); fields.Next(); {
			value, err := fields.Text()
			if err != nil {
				value = fields.Value()
			}
			if name == "Subject" && e.Subject == "" {
				e.Subject = value
			} else {
				e.Header = append(e.Header, Field{name, value})
			}
		}
	}
}

// dropRepeatedEnvelope compares the very text that is shown. So a display name, a second From or To, or a Cc keeps the envelope.
func (e *Email) dropRepeatedEnvelope() {
	envelope, own := e.Header[:2], e.Header[2:]
	if slices.Equal(own, []Field{{"From", envelope[0].Value}, {"To", envelope[1].Value}}) {
		e.Header = own
	}
}

func (e *Email) readParts(reader *mail.Reader, room int) (cut bool, _ error) {
	for range maxParts {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) {
			return cut, nil
		}
		if err != nil {
			return cut, err
		}
		content, err := io.ReadAll(part.Body)
		if err != nil {
			return cut, err
		}
		kind, _, _ := strings.Cut(strings.ToLower(part.Header.Get("Content-Type")), ";")
		kind = cmp.Or(strings.TrimSpace(kind), "text/plain")
		attached, isAttached := part.Header.(*mail.AttachmentHeader)
		if isAttached || !strings.HasPrefix(kind, "text/") {
			file := Attachment{Type: kind, Bytes: int64(len(content))}
			if isAttached {
				file.Name, _ = attached.Filename() // one that cannot be decoded is given as it is
			}
			e.Attachments = append(e.Attachments, file)
			continue
		}
		shown := content[:min(len(content), room)]
		cut, room = cut || len(shown) < len(content), room-len(shown)
		if kind == "text/html" {
			e.Parts = append(e.Parts, Part{Text: words(shown), Markup: Lines(shown)})
		} else {
			e.Parts = append(e.Parts, Part{Text: Lines(shown)})
		}
	}
	return true, nil
}

// words returns all the text of some HTML, hidden or not, and every address that it links to or loads.
// A script or a style keeps its tags, on a line of its own, so that it does not pass for prose.
func words(markup []byte) string {
	var out []string
	endLine := func() {
		if len(out) > 0 && out[len(out)-1] != "\n" {
			out = append(out, "\n")
		}
	}
	inCode := false
	for tokens := html.NewTokenizer(bytes.NewReader(markup)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		switch {
		case inCode && token.Type == html.TextToken:
			out[len(out)-1] += strings.Join(strings.Fields(token.Data), " ")
		case inCode: // only its end tag can follow
			out[len(out)-1] += token.String()
			inCode = false
			endLine()
		case (token.Type == html.StartTagToken || token.Type == html.SelfClosingTagToken) && (token.Data == "script" || token.Data == "style"):
			endLine()
			out, inCode = append(out, token.String()), true
			continue
		case token.Type == html.TextToken:
			out = append(out, strings.Fields(token.Data)...)
		case strings.Contains(" p br div li tr h1 h2 h3 ", " "+token.Data+" "):
			endLine()
		}
		for _, attribute := range token.Attr {
			if attribute.Key == "href" || attribute.Key == "src" || attribute.Key == "action" {
				out = append(out, "["+attribute.Val+"]")
			}
		}
	}
	return strings.TrimSpace(strings.ReplaceAll(strings.Join(out, " "), " \n ", "\n"))
}
