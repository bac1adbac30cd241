package fingerprint_test

import (
	"net/url"
	"strings"
	"testing"
)

const letter = `Date: DATE
Message-ID: <DATE@example.com>
To: ann@example.com
Subject: Invoice
Content-Type: multipart/mixed; boundary="OUTER"

--OUTER
Content-Type: multipart/alternative; boundary=INNER

--INNER
Content-Type: text/plain

Date: Monday
--INNER--

--OUTER
Content-Type: text/csv
Content-Disposition: attachment; filename=a.csv

1,2
--OUTER--
`

func sumOfLetter(text, n string) string {
	text = strings.NewReplacer("DATE", n, "OUTER", "o"+n, "INNER", "i"+n).Replace(text)
	r := request("/", formType, "message="+url.QueryEscape(text))
	r.Body = r.Body.WithMessage("message", false)
	return string(r.Sum(nil))
}

func TestAMessageIsComparedWithoutItsStamps(t *testing.T) {
	for _, text := range []string{letter, strings.ReplaceAll(letter, "\n", "\r\n")} {
		if sumOfLetter(text, "1") != sumOfLetter(text, "2") {
			t.Errorf("a new date, ID and boundaries changed the fingerprint of %q", text)
		}
	}
	for from, to := range map[string]string{
		"ann@": "bob@", "Subject:": "Bcc: eve@example.com\nSubject:", "Monday": "Friday", "a.csv": "b.csv", "1,2": "1,3",
		"alternative": "related", "\n--OUTER--": "\n--OUTER\n\n\n--OUTER--",
	} {
		if sumOfLetter(letter, "1") == sumOfLetter(strings.Replace(letter, from, to, 1), "1") {
			t.Errorf("%q for %q kept the fingerprint", to, from)
		}
	}
}

func TestAMalformedOrHugeMessageIsComparedAsSent(t *testing.T) {
	deep := "\nhi"
	for _, boundary := range strings.Split("abcdefghij", "") {
		deep = "Content-Type: multipart/mixed; boundary=" + boundary + "\n\n--" + boundary + "\n" + deep + "\n--" + boundary + "--"
	}
	for what, text := range map[string]string{
		"cut short":  strings.TrimSuffix(letter, "--OUTER--\n"),
		"no parts":   "Date: DATE\nContent-Type: multipart/mixed; boundary=x\n\nhi",
		"no header":  "Date: DATE\nhello\n\n",
		"long head":  strings.Repeat("A: b\n", 60_000) + letter,
		"many parts": strings.Replace(letter, "--OUTER\n", strings.Repeat("--OUTER\n\nx\n", 1000)+"--OUTER\n", 1),
		"deep":       "Date: DATE\n" + deep,
	} {
		if sumOfLetter(text, "1") == sumOfLetter(text, "2") {
			t.Errorf("%s: its date was left out", what)
		}
	}
}

func TestBrokenChunksAreComparedAsSent(t *testing.T) {
	for _, text := range []string{"", "2\r\nhi", "2\r\nhi\r\n", "9\r\nhi\r\n0\r\n", "1\r\nhi\r\n0\r\n", "-2\r\nhi\r\n0\r\n", "ffffffffffffffff\r\n"} {
		if body := request("/", "", text).Body; body.WithoutChunks() != body {
			t.Errorf("%q was taken for chunks", text)
		}
	}
}
