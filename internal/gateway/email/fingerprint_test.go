package email

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func sumOf(t *testing.T, e envelope, text string, ignore ...api.Selector) []byte {
	t.Helper()
	parts, err := parse([]byte(strings.ReplaceAll(text, "\n", "\r\n")))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return meaning{envelope: &e, parts: parts}.sum(ignore)
}

// illustrated is HTML that shows the first of two images.
func illustrated(boundary, first, second, shown, image string) string {
	return fmt.Sprintf("Content-Type: multipart/related; boundary=%[1]s\n\n--%[1]s\nContent-Type: text/html\n\n<img src=\"cid:%[4]s\">\n"+
		"--%[1]s\nContent-Type: image/png\nContent-ID: <%[2]s>\n\n%[5]s\n--%[1]s\nContent-Type: image/png\nContent-ID: <%[3]s>\n\nother\n--%[1]s--\n",
		boundary, first, second, shown, image)
}

func TestMessagesMatchByWhatTheySay(t *testing.T) {
	const header = "Subject: Café open\nContent-Type: text/plain; charset=utf-8\n"
	const plain = header + "\nCafé\nopen\n"
	pictured := illustrated("b1", "1@a", "2@a", "1@a", "png")
	for name, c := range map[string]struct {
		a, b string
		same bool
	}{
		"volatile fields":  {plain, "Date: x\nMessage-ID: <1@a>\nReceived: x\nDKIM-Signature: x\nX-Mailer: x\nUser-Agent: x\n" + plain, true},
		"header spelling":  {plain, "content-type: TEXT/plain; charset=\"UTF-8\"\nSUBJECT: =?utf-8?q?Caf=C3=A9?=\n open\n\nCafé\nopen\n", true},
		"quoted-printable": {plain, header + "Content-Transfer-Encoding: quoted-printable\n\nCaf=C3=A9\nop=\nen\n", true},
		"base64":           {plain, header + "Content-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte("Café\nopen")) + "\n", true},
		"boundaries, IDs":  {pictured, illustrated("b2", "3@b", "4@b", "3@b", "png"), true},
		"around the parts": {pictured, strings.Replace(pictured, "\n\n", "\n\nBefore\n", 1) + "After\n", true},

		"another image shown": {pictured, illustrated("b1", "1@a", "2@a", "2@a", "png"), false},
		"another attachment":  {pictured, illustrated("b1", "1@a", "2@a", "1@a", "gif"), false},
		"another subject":     {plain, strings.Replace(plain, "Café open", "Café shut", 1), false},
		"another body":        {plain, header + "\nCafé\nshut\n", false},
		"one more field":      {plain, "In-Reply-To: <1@a>\n" + plain, false},
		"another charset":     {plain, strings.Replace(plain, "utf-8", "koi8-r", 1), false},
		"an unknown encoding": {plain, "Content-Transfer-Encoding: x-uuencode\n" + plain, false},
	} {
		if got := bytes.Equal(sumOf(t, envelope{}, c.a), sumOf(t, envelope{}, c.b)); got != c.same {
			t.Errorf("%s: they match: %t, want %t", name, got, c.same)
		}
	}
}

func TestAnEnvelopeMatchesByItsSenderAndItsSetOfRecipients(t *testing.T) {
	const text = "Subject: Hi\n\nHello\n"
	first := envelope{from: "me@a.org", to: []string{"ann@b.org", "bob@b.org"}}
	for _, c := range []struct {
		other  envelope
		ignore []api.Selector
		same   bool
	}{
		{envelope{from: "me@A.org", to: []string{"bob@B.ORG", "ann@b.org"}}, nil, true},
		{envelope{from: "you@a.org", to: first.to}, nil, false},
		{envelope{from: "you@a.org", to: first.to}, []api.Selector{{Part: api.PartEnvelope, Name: api.EnvelopeFrom}}, true},
		{envelope{from: first.from, to: first.to[:1]}, nil, false},
	} {
		if got := bytes.Equal(sumOf(t, first, text, c.ignore...), sumOf(t, c.other, text, c.ignore...)); got != c.same {
			t.Errorf("%+v, ignoring %v: it matches: %t, want %t", c.other, c.ignore, got, c.same)
		}
	}
}

func TestParsingIsBounded(t *testing.T) {
	const multipart = "Content-Type: multipart/mixed; boundary=b\r\n\r\n"
	deep := "\r\ntext"
	for i := range maxDepth + 1 {
		deep = fmt.Sprintf("Content-Type: multipart/mixed; boundary=b%[1]dx\r\n\r\n--b%[1]dx\r\n%[2]s\r\n--b%[1]dx--\r\n", i, deep)
	}
	for name, text := range map[string]string{
		"depth":           deep,
		"parts":           multipart + strings.Repeat("--b\r\n\r\ntext\r\n", maxParts+1) + "--b--\r\n",
		"fields":          strings.Repeat("A: b\r\n", maxFields+1),
		"the header":      "A: " + strings.Repeat("b", 2*maxHeaderBytes) + "\r\n",
		"a part's header": multipart + "--b\r\nA: " + strings.Repeat("b", 2*maxHeaderBytes) + "\r\n\r\n\r\n--b--\r\n",
	} {
		if _, err := parse([]byte(text)); !errors.Is(err, errIntricate) {
			t.Errorf("%s: got %.200v", name, err)
		}
	}
}
