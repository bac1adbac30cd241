package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestWhatWouldNotBeSeenIsSpelledOut(t *testing.T) {
	for text, want := range map[string]string{
		"pay \u202e001":       "pay ⟨U+202E⟩001",
		"a\u200bb\u3164":      "a⟨U+200B⟩b⟨U+3164⟩",
		"over\rwritten\x1b[K": "over⟨U+000D⟩written⟨U+001B⟩[K",
		"\xff":                "⟨0xFF⟩",
		"naïve שלום 日本\n\tx":  "naïve שלום 日本\n\tx",
	} {
		if got := string(Visible([]byte(text))); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestJSONIsIndentedWithNothingDropped(t *testing.T) {
	w := Proposed(api.ProposedWrite{Method: "POST", Host: "a.test", Port: 443, TLS: true, Target: "/pay?x=1", Body: []byte(`{"n":1,"n":9.10}`)}, 100)
	if w.Line != "POST https://a.test/pay?x=1" || w.Body != "{\n  \"n\": 1,\n  \"n\": 9.10\n}" || w.Cut {
		t.Errorf("got %+v", w)
	}
	if w := Proposed(api.ProposedWrite{Body: []byte("12345")}, 4); w.Body != "1234" || !w.Cut {
		t.Errorf("past the limit, got %+v", w)
	}
}

func TestEmailShowsItsRealRecipientsAndEveryPart(t *testing.T) {
	source := strings.ReplaceAll(`To: known@a.test
Subject: =?utf-8?q?Caf=C3=A9?=
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/plain

Harmless
--b
Content-Type: text/html

<p>Log <a href="https://b.test/">in</a></p>
--b
Content-Type: application/pdf
Content-Disposition: attachment; filename=bill.pdf
Content-Transfer-Encoding: base64

MTIz
--b--
`, "\n", "\r\n")
	write := api.ProposedWrite{Protocol: api.ProtocolSMTP, From: "me@a.test", To: []string{"hidden@b.test"}, Body: []byte(source)}
	w := Proposed(write, 1000)
	got := fmt.Sprint(*w.Email)
	for _, want := range []string{"Café", "{Delivered to hidden@b.test}", "{To known@a.test}", "Harmless", "Log [https://b.test/] in", "{bill.pdf application/pdf 3}"} {
		if !strings.Contains(got, want) || w.Cut {
			t.Errorf("%q is missing from %s, or it is cut: %t", want, got, w.Cut)
		}
	}
	if !Proposed(write, 10).Cut || !Proposed(write, len(source)-1).Cut {
		t.Error("a message past the limit is not said to be cut")
	}
	write.Body = []byte("no header at all")
	if parts := Proposed(write, 1000).Email.Parts; len(parts) != 1 || parts[0].Text != "no header at all" {
		t.Errorf("a message that cannot be parsed has the parts %v", parts)
	}
}

func TestScriptDoesNotPassForProse(t *testing.T) {
	for markup, want := range map[string]string{
		"<p>Paid.</p><script>alert(1)</script>Bye": "Paid.\n<script>alert(1)</script>\nBye",
		`Hi<SCRIPT src="https://b.test/">a <b> c`:  "Hi\n<script src=\"https://b.test/\">a <b> c",
		"<style></style><p>script</p>":             "<style></style>\nscript",
	} {
		if got := words([]byte(markup)); got != want {
			t.Errorf("%q became %q, want %q", markup, got, want)
		}
	}
}

func TestEnvelopeIsLeftOutOnlyIfTheHeaderSaysJustTheSame(t *testing.T) {
	for header, want := range map[string]bool{
		"From: me@a.test\nTo: x@a.test, y@a.test":               false,
		"From: me@a.test\nTo: x@a.test":                         true,
		"From: boss@a.test\nTo: x@a.test, y@a.test":             true,
		"From: Boss <me@a.test>\nTo: x@a.test, y@a.test":        true,
		"From: me@a.test\nTo: x@a.test, y@a.test\nTo: z@a.test": true,
		"From: me@a.test\nTo: x@a.test, y@a.test\nCc: z@a.test": true,
		"Subject: to nobody":                                    true,
	} {
		got := fmt.Sprint(email("me@a.test", []string{"x@a.test", "y@a.test"}, []byte(header+"\n\nHello"), 1000).Email.Header)
		if strings.Contains(got, "{Sent by me@a.test} {Delivered to x@a.test, y@a.test}") != want || !strings.Contains(got, "x@a.test, y@a.test") {
			t.Errorf("%q is shown as %s", header, got)
		}
	}
}
