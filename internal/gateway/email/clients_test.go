package email_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// The scripts take the gateway's address, its CA's file and the message's text. They
// print the reply to the message, among other things.
var realClients = map[string]struct {
	port    int
	command []string
}{
	"curl": {465, []string{"sh", "-c", `printf 'Subject: Hi\nMessage-ID: <%s@example.com>\n\n%s\n' $$ "$2" |
		curl -v --noproxy '*' --connect-to "::$0" --cacert "$1" -u me:placeholder --mail-from ` + agent + ` --mail-rcpt ` + ann + ` -T - smtps://` + mailHost}},
	"python3": {587, []string{"python3", "-c", `
import email.message, email.utils, smtplib, socket, ssl, sys
host, port = sys.argv[1].split(":")
smtplib.SMTP._get_socket = lambda *_: socket.create_connection((host, int(port)))
m, image = email.message.EmailMessage(), email.utils.make_msgid(domain="example.com")
m["From"], m["To"], m["Subject"] = "` + agent + `", "` + ann + `", "Caf\u00e9"
m["Date"], m["Message-ID"] = email.utils.formatdate(), email.utils.make_msgid(domain="example.com")
m.set_content(sys.argv[3] + "\n.\n")
m.add_alternative('<img src="cid:%s">' % image[1:-1], subtype="html")
m.get_payload()[1].add_related(b"\x89PNG", "image", "png", cid=image)
m.add_attachment(bytes(range(256)) * 400, maintype="application", subtype="pdf", filename="invoice.pdf")
s = smtplib.SMTP("` + mailHost + `", 587, local_hostname="guest")
s.starttls(context=ssl.create_default_context(cafile=sys.argv[2]))
s.login("me", "placeholder")
data = s.data
s.data = lambda message: (reply := data(message), print(reply))[0]
s.send_message(m)
s.quit()`}},
}

func TestRealClientsSendOnceAndCanStillRepeat(t *testing.T) {
	cases := map[string]func(world){}
	for name, client := range realClients {
		cases[name] = func(w world) {
			w.allow(api.EgressRule{Credential: w.credential()})
			g, caFile := w.NewSession(), filepath.Join(w.t.TempDir(), "ca.pem")
			check(os.WriteFile(caFile, w.Host.Gateway.CACert(), 0o600))
			run := func(text, want string, succeeds bool) {
				w.t.Helper()
				g.Assume(fmt.Sprint(mailHost, ":", client.port))
				args := append(client.command[1:len(client.command):len(client.command)], g.TCP, caFile, text)
				out, err := exec.CommandContext(w.t.Context(), client.command[0], args...).CombinedOutput()
				if (err == nil) != succeeds || !regexp.MustCompile(want).Match(out) || strings.Contains(string(out), password) {
					w.t.Fatalf("want %q, and got %v: %s", want, err, out)
				}
			}
			before := g.Checkpoint()
			run("Please pay.", `Cairn-Action: \S+ sent`, true)
			g = g.Restore(before)
			run("Kindly pay.", "unseen_actions", false)
			run("Please pay.", `Cairn-Action: \S+ replayed`, true)
			w.equal("the password", w.delivered(1)[0].Password, password)
			run("Please pay.", `Cairn-Action: \S+ sent`, true)
			w.delivered(2)
		}
	}
	each(t, cases)
}
