package email_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

const (
	header = "Subject: Hi\r\n\r\n"
	end    = "\r\n.\r\n"
	// second is another message, for a server that takes the first to have ended.
	second = "MAIL FROM:<boss@example.com>\r\nRCPT TO:<eve@example.net>\r\nDATA\r\n" + header + "Hello" + end
)

func TestABadMessageSendsNothing(t *testing.T) {
	refused := func(data, want string, carriesOn bool) func(world) {
		return func(w world) {
			c := w.connect(w.NewSession())
			w.expect(c.sendRaw(data), want)
			w.untouched()
			w.equal("the connection carries on", c.Noop() == nil, carriesOn)
		}
	}
	each(t, map[string]func(world){
		"empty":                   refused(".\r\n", badInput, true),
		"with no header":          refused("Hello"+end, badInput, true),
		"with bad base64":         refused("Content-Transfer-Encoding: base64\r\n\r\n!!!!"+end, badInput, true),
		"with a part left open":   refused("Content-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\n\r\nHello"+end, badInput, true),
		"ended by CR . CR":        refused(header+"Hello\r.\r"+second, badInput, true),
		"ended by a NUL's line":   refused(header+"Hello\r\n\x00.\r\n"+second, badInput, true),
		"ended by LF . LF":        refused(header+"Hello\n.\n"+second, badInput, false),
		"ended by LF . CRLF":      refused(header+"Hello\n.\r\n"+second, badInput, false),
		"ended by CRLF . LF":      refused(header+"Hello\r\n.\n"+second, badInput, false),
		"with another sent ahead": refused(header+"Hello"+end+second, badInput, false),
		"with too many fields":    refused(strings.Repeat("A: b\r\n", 10_001)+end, "554 too_large", true),
		"too large": func(w world) {
			c := must(w.dial(w.NewSession(), 25))
			// A third would wait, if the first two had kept their room.
			for range 2 {
				w.expect(c.sendRaw(header+strings.Repeat("x", gateway.MaxRequestBytes)+end), "554 too_large")
			}
			w.untouched()
			w.expect(c.sendRaw(header+strings.Repeat("x", 1<<20)+end), sent)
		},
		"cut short": func(w world) {
			g := w.NewSession()
			c := w.connect(g)
			check(c.begin(ann))
			check(c.Text.PrintfLine("%s", header+"Hello"))
			check(c.Close())
			eventually(w.t, "it is refused", func() bool { return w.verdicts(g) == badInput })
			w.untouched()
		},
		"with a bad envelope": func(w world) {
			c := w.connect(w.NewSession())
			for _, step := range [][2]string{
				{"EHLO", "501"},
				{"EHLO me", "250"},
				{"DATA", "503"},
				{"BDAT 0 LAST", "502"},
				{"MAIL FROM:<" + agent, badInput},
				{"MAIL FROM:<a\rb@example.com>", badInput},
				{fmt.Sprint("MAIL FROM:<> SIZE=", gateway.MaxRequestBytes+1), "554 too_large"},
				{"MAIL FROM:<>", "250"},
				{`RCPT TO:<"eve@example.net"@example.org>`, badInput},
				{"RCPT TO:<" + ann + ">", badInput},
				{"DATA", badInput},
				{strings.Repeat("x", 20_000), "500"},
			} {
				check(c.Text.PrintfLine("%s", step[0]))
				w.expect(c.reply(), step[1])
			}
			w.untouched()
		},
	})
}

func TestAMessageArrivesAsItWasMeant(t *testing.T) {
	arrives := func(data, want string) func(world) {
		return func(w world) {
			w.expect(w.connect(w.NewSession()).sendRaw(data), sent)
			w.equal("the message", w.delivered(1)[0].Data, want)
		}
	}
	// The gateway's buffer fills between this line's CR and its LF.
	long := strings.Repeat("x", 16<<10-1)
	each(t, map[string]func(world){
		"with lines of dots": arrives(header+"..\r\n...\r\n..x"+end, header+".\r\n..\r\n.x\r\n"),
		"with bare LFs":      arrives("Subject: Hi\n\nHello\n..\n.x"+end, header+"Hello\r\n.\r\n.x\r\n"),
		"with long lines":    arrives(header+long+"\r\n"+long+"x."+end, header+long+"\r\n"+long+"x.\r\n"),
	})
}
