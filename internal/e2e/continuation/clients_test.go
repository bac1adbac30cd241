//go:build long

package continuation

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const (
	nodemailerVersion = "7.0.11"
	insertOrder       = `INSERT INTO orders DEFAULT VALUES RETURNING 'row ' || id;`
)

// clients starts a session that has real clients for email, Postgres and SSH.
func (w *world) clients() *api.Session {
	w.t.Helper()
	return w.sessionOf(w.h.TemplateOf(w.t, "clients", func() api.TemplateSpec {
		return api.TemplateSpec{
			ImageArchiveSHA256: w.upload(testhost.DebianWithClients(w.t)), MemoryMiB: 256, DiskMiB: 1024,
			Files: map[string]api.File{
				"/app/mail.py": {SHA256: w.upload("testdata/mail.py")},
				"/app/mail.sh": {SHA256: w.upload("testdata/mail.sh")},
				"/app/mail.js": {SHA256: w.upload("testdata/mail.js")},
			},
		}
	}))
}

func newMailpitWorld(t *testing.T, tlsFlag string) (*world, mailServer) {
	t.Parallel()
	w := worldOn(t, testhost.Shared(t), smtpHost)
	server := w.mailpit(tlsFlag)
	w.allowMail(server)
	return w, server
}

func TestLongMsmtpSendsOnceOverImplicitTLS(t *testing.T) {
	w, server := newMailpitWorld(t, "--smtp-require-tls")
	w.mailsOnce(w.clients(), server, "sh /app/mail.sh")
}

func TestLongSmtplibSendsOnce(t *testing.T) {
	w, server := newMailpitWorld(t, "--smtp-require-starttls")
	w.mailsOnce(w.clients(), server, "python3 /app/mail.py")
}

func TestLongNodemailerSendsOnce(t *testing.T) {
	w, server := newMailpitWorld(t, "--smtp-require-starttls")
	// The host fetches the package, since npm is too slow under emulation.
	dir := t.TempDir()
	w.onHost("npm", "pack", "--pack-destination", dir, "nodemailer@"+nodemailerVersion)
	s := w.clients()
	w.cairn("", "cp", filepath.Join(dir, "nodemailer-"+nodemailerVersion+".tgz"), s.Name+":/app/nodemailer.tgz")
	w.h.Sh(t, s, "cd /app && tar -xf nodemailer.tgz && mkdir node_modules && mv package node_modules/nodemailer")
	w.mailsOnce(s, server, "node /app/mail.js")
}

func TestLongPsqlIsHeldOnlyInAForkFromBeforeItsInsert(t *testing.T) {
	w := newWorld(t)
	psql := w.postgres()
	w.holdsOnlyTheUnaware(w.clients(), psql+` -c "`+insertOrder+`"`)
}

func TestLongPsqlLeftOpenAcrossASuspensionHoldsNothing(t *testing.T) {
	w := newWorld(t)
	psql := w.postgres()
	s := w.clients()
	w.keepOpen(s, insertOrder, psql)
	w.suspendAndResume(s)
	w.expect(s, psql+` -c "`+insertOrder+`"`, "row 2")
}

func TestLongSSHIsHeldOnlyInAForkFromBeforeItsCommand(t *testing.T) {
	w := newWorld(t)
	key, public := w.sshd()
	s := w.clients()
	w.h.Sh(t, s, fmt.Sprintf("umask 077; echo '%s' >/key; echo '%s %s' >/etc/ssh/ssh_known_hosts", key, dbHost, public))
	// The default exchange of keys takes seconds under emulation.
	w.holdsOnlyTheUnaware(s, "ssh -n -i /key -o BatchMode=yes -o KexAlgorithms=curve25519-sha256 "+serverUser+"@"+dbHost+" add")
}
