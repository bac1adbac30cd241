package fingerprint

import (
	"bufio"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// A message past these bounds is compared as it was sent.
const (
	maxMessageHeadBytes = 256 << 10
	maxMessageParts     = 1000
	maxMessageDepth     = 8
)

// stampedHeaders are those that a mail library makes anew for each message.
var stampedHeaders = []string{"Date", "Message-Id", "Dkim-Signature"}

// WithMessage returns the body as it should be compared if a field holds an email:
// without the message's date, ID and boundaries. If the field holds anything else,
// it returns b. Plain is the same for both.
func (b *Body) WithMessage(name string, inBase64 bool) *Body {
	sum := sumMessage(b.Value(name), inBase64)
	if sum == "" {
		return b
	}
	// Neither stand-in is one that a request could spell.
	compared := *b
	if b.shape == document {
		compared.JSON = replace(b.JSON, strings.Split(name, "."), []byte("message "+sum))
	} else {
		compared.fields = slices.Clone(b.fields)
		compared.fields[b.only(name)] = field{name: name, value: sum, manner: "message"}
	}
	return &compared
}

// replace returns a copy of n in which the member at steps is a literal.
func replace(n *jsontree.Node, steps []string, literal []byte) *jsontree.Node {
	if len(steps) == 0 {
		return &jsontree.Node{Kind: jsontree.Literal, Name: n.Name, Raw: literal}
	}
	changed, member := *n, n.At(steps[0])
	changed.Children = slices.Clone(n.Children)
	changed.Children[slices.Index(n.Children, member)] = replace(member, steps[1:], literal)
	return &changed
}

// sumMessage returns "" for text that is not a well-formed message.
func sumMessage(text string, inBase64 bool) string {
	var source io.Reader = strings.NewReader(text)
	if inBase64 {
		encoding := base64.RawStdEncoding
		if strings.ContainsAny(text, "-_") {
			encoding = base64.RawURLEncoding
		}
		source = base64.NewDecoder(encoding, strings.NewReader(strings.TrimRight(text, "=\r\n")))
	}
	limited := &io.LimitedReader{R: source, N: maxMessageHeadBytes}
	content := bufio.NewReader(limited)
	header, err := textproto.NewReader(content).ReadMIMEHeader()
	if err != nil || limited.N == 0 {
		return ""
	}
	limited.N = int64(len(text))
	for _, name := range stampedHeaders {
		header.Del(name)
	}
	m := message{digest: digest{sha256.New()}}
	if !m.entity(header, content, 0) {
		return ""
	}
	return hex.EncodeToString(m.Sum(nil))
}

type message struct {
	digest
	parts int
}

// entity hashes a message or one of its parts, and reports whether it was well formed.
func (m *message) entity(header textproto.MIMEHeader, content io.Reader, depth int) bool {
	m.parts++
	if m.parts > maxMessageParts || depth > maxMessageDepth {
		return false
	}
	kind, params, err := mime.ParseMediaType(strings.Join(header["Content-Type"], ", "))
	boundary := params["boundary"]
	hasParts := err == nil && strings.HasPrefix(kind, "multipart/")
	if hasParts {
		delete(params, "boundary")
		header.Set("Content-Type", mime.FormatMediaType(kind, params))
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			m.text(name, value)
		}
	}
	m.text("")
	if hasParts {
		return m.eachPart(multipart.NewReader(content, boundary), depth)
	}
	leaf := sha256.New()
	_, err = io.Copy(leaf, content)
	m.bytes(leaf.Sum(nil))
	return err == nil
}

func (m *message) eachPart(parts *multipart.Reader, depth int) bool {
	for before := m.parts; ; {
		part, err := parts.NextRawPart()
		if afterLastPart(err) {
			m.text("")
			return m.parts > before
		}
		m.text("+")
		if err != nil || !m.entity(part.Header, part, depth+1) {
			return false
		}
	}
}
