package email

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"slices"
	"strings"

	"github.com/emersion/go-message"
)

// These bound the time and memory that parsing takes.
const (
	maxHeaderBytes = 256 << 10
	maxFields      = 10_000
	maxParts       = 1000
	maxDepth       = 16
)

var errIntricate = fmt.Errorf("it may have at most %d parts, %d deep, and %d header fields, with %d KiB of them in one part",
	maxParts, maxDepth, maxFields, maxHeaderBytes>>10)

// part is a message or a part of one, with its encodings undone.
type part struct {
	depth int
	// fields are in order of name, and then as they were given.
	fields []field
	// body is the text of a part that is text, and otherwise a sum of its bytes.
	body   []byte
	isText bool
}

// field has its name in lower case.
type field struct{ name, value string }

func (p *part) values(name string) (values []string) {
	for _, f := range p.fields {
		if strings.EqualFold(f.name, name) {
			values = append(values, f.value)
		}
	}
	return values
}

type parser struct {
	// source is limited while a header is read. go-message bounds only the first.
	source *io.LimitedReader
	parts  []part
	fields int
}

// parse returns a message and then its parts, each before its own.
func parse(data []byte) ([]part, error) {
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	p := &parser{source: &io.LimitedReader{R: bytes.NewReader(data)}}
	root, err := p.next(func() (*message.Entity, error) { return message.Read(p.source) })
	if err == nil {
		err = p.walk(root, 0)
	}
	return p.parts, err
}

func (p *parser) next(read func() (*message.Entity, error)) (*message.Entity, error) {
	p.source.N = maxHeaderBytes
	entity, err := read()
	if p.source.N == 0 {
		return nil, errIntricate
	}
	p.source.N = math.MaxInt64
	if message.IsUnknownCharset(err) || message.IsUnknownEncoding(err) {
		return entity, nil // it is compared as it was sent
	}
	return entity, err
}

func (p *parser) walk(entity *message.Entity, depth int) error {
	p.fields += entity.Header.Len()
	if depth > maxDepth || len(p.parts) > maxParts || p.fields > maxFields {
		return errIntricate
	}
	current, children := part{depth: depth, fields: fieldsOf(entity.Header)}, entity.MultipartReader()
	if children == nil {
		err := current.readBody(entity)
		p.parts = append(p.parts, current)
		return err
	}
	p.parts = append(p.parts, current)
	for first := true; ; first = false {
		child, err := p.next(children.NextPart)
		if errors.Is(err, io.EOF) && first {
			return errors.New("a multipart has no parts")
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = p.walk(child, depth+1)
		}
		if err != nil {
			return err
		}
	}
}

func (p *part) readBody(entity *message.Entity) error {
	kind, _, _ := entity.Header.ContentType() // a bad one is returned as it was sent
	p.isText = strings.HasPrefix(kind, "text/")
	if !p.isText {
		sum := sha256.New()
		_, err := io.Copy(sum, entity.Body)
		p.body = sum.Sum(nil)
		return err
	}
	text, err := io.ReadAll(entity.Body)
	// SMTP changes the ends of lines, and adds a last one, unless they are in base64.
	p.body = bytes.TrimRight(bytes.ReplaceAll(text, crlf, []byte("\n")), "\n")
	return err
}

var undoneEncodings = []string{"7bit", "8bit", "binary", "base64", "quoted-printable"}

func fieldsOf(header message.Header) (fields []field) {
	for all := header.Fields(); all.Next(); {
		f := field{name: strings.ToLower(all.Key())}
		f.value, _ = all.Text() // one in an unknown charset is returned as it was sent
		if f.name == "content-type" {
			f.value = plainType(all.Value())
		}
		undone := f.name == "content-transfer-encoding" && slices.Contains(undoneEncodings, strings.ToLower(f.value))
		if !undone {
			fields = append(fields, f)
		}
	}
	slices.SortStableFunc(fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
	return fields
}

// plainType returns a media type without its boundary, or a charset that changes nothing.
func plainType(value string) string {
	kind, parameters, err := mime.ParseMediaType(value)
	if err != nil {
		return value
	}
	delete(parameters, "boundary")
	if charset := strings.ToLower(parameters["charset"]); charset == "utf-8" || charset == "us-ascii" {
		delete(parameters, "charset")
	}
	if strings.HasPrefix(kind, "multipart/") {
		delete(parameters, "start") // it is a Content-ID
	}
	return cmp.Or(mime.FormatMediaType(kind, parameters), value)
}
