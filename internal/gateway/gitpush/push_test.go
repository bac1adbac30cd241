package gitpush

import (
	"fmt"
	"strings"
	"testing"
)

// packets frames each line, and takes "" for a flush.
func packets(lines ...string) (framed string) {
	for _, line := range lines {
		if line == "" {
			framed += "0000"
		} else {
			framed += fmt.Sprintf("%04x%s", len(line)+4, line)
		}
	}
	return framed
}

var move = strings.Repeat("1", 40) + " " + strings.Repeat("2", 40) + " "

func TestAPushIsKnownByItsRefs(t *testing.T) {
	for body, want := range map[string]string{
		packets(move+"a\x00 report-status", move+"b\n", "") + "PACK damaged":                    "a b",
		packets("shallow "+strings.Repeat("3", 40), move+"a\x00", ""):                           "a",
		packets("push-cert\x00 atomic", "pusher me\n", "\n", move+"a\n", "push-cert-end\n", ""): "a",
		packets(move+"a\x00 push-options", "", move+"option", ""):                               "a",
		packets(""): "", packets(move + "a"): "", "ffff": "", "{}": "",
	} {
		got := ""
		if p := Parse(strings.NewReader(body)); p != nil {
			got = strings.Join(p.Refs(), " ")
		}
		if got != want {
			t.Errorf("%q: got refs %q, want %q", body, got, want)
		}
	}
}

func TestAReportSaysWhatWasRejected(t *testing.T) {
	split := packets("unpack ok\n", "ng a stale\n", "ok b\n", "")
	for _, c := range []struct{ capability, answer, want string }{
		{"", packets("unpack ok\n", "ok a\n", "option refname c\n", "ok b\n", ""), "[] <nil>"},
		{"", packets("unpack no room\n", ""), "[a (unpack no room) b (unpack no room)] <nil>"},
		{"", packets("unpack ok\n", "ng a stale\n", ""), "[] it leaves out b"},
		{sideBand, packets("\x01"+split[:20], "\x02ng b says a hook", "\x01", "\x01"+split[20:], ""), "[a (stale)] <nil>"},
		{sideBand, packets("\x03fatal", ""), "[] it ends early"},
	} {
		p := Parse(strings.NewReader(packets(move+"a\x00 report-status "+c.capability, move+"b", "")))
		if got := fmt.Sprint(p.Rejections([]byte(c.answer))); got != c.want {
			t.Errorf("%q: got %s, want %s", c.answer, got, c.want)
		}
		if got, want := fmt.Sprint(p.Rejections(p.Reject("held: why"))), "[a (held: why) b (held)] <nil>"; got != want {
			t.Errorf("the gateway's own report: got %s, want %s", got, want)
		}
	}
}
