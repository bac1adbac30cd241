//go:build long

package continuation

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// serverUser is not root, which Postgres refuses, and has a shell, which sshd needs.
const serverUser = "postgres"

// site is a directory in which real servers run, as serverUser.
type site struct {
	t     *testing.T
	dir   string
	owner syscall.Credential
}

func newSite(t *testing.T) *site {
	account, err := user.Lookup(serverUser)
	if err != nil {
		t.Fatalf("%v: run the tests with `make test-long`, which installs Postgres", err)
	}
	uid, gid := testhost.Must(strconv.Atoi(account.Uid))(t), testhost.Must(strconv.Atoi(account.Gid))(t)
	// Only root can enter t.TempDir.
	dir := testhost.Must(os.MkdirTemp("", "cairn-server-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := os.Chown(dir, uid, gid); err != nil {
		t.Fatal(err)
	}
	return &site{t: t, dir: dir, owner: syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}

func (s *site) write(name, text string) (path string) {
	s.t.Helper()
	path = filepath.Join(s.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	if err := os.Chown(path, int(s.owner.Uid), int(s.owner.Gid)); err != nil {
		s.t.Fatal(err)
	}
	return path
}

// command is interrupted when the test ends, and takes no settings from the test's environment.
func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, []string{"PATH=/usr/bin:/bin", "TMPDIR=" + s.dir}, s.t.Output()
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &s.owner}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGINT) }, testhost.Patience
	return cmd
}

func (s *site) run(program string, args ...string) {
	s.t.Helper()
	if err := s.command(program, args...).Run(); err != nil {
		s.t.Fatalf("%s: %v", program, err)
	}
}

// serve starts a server, and waits until it is ready.
func (s *site) serve(server *exec.Cmd, ready func() bool) {
	s.t.Helper()
	server.Stdout, server.SysProcAttr.Pdeathsig = server.Stderr, syscall.SIGINT
	var err error
	exited := make(chan struct{})
	go func() {
		// The kernel takes the end of this thread for the death of the test.
		runtime.LockOSThread()
		defer close(exited)
		err = server.Run()
	}()
	s.t.Cleanup(func() { <-exited })
	testhost.Eventually(s.t, server.Path+" is ready", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("%s ended: %v", server.Path, err)
		default:
		}
		return ready()
	})
}

// mailpit starts Mailpit with upstream's certificate. The flag says which TLS it insists on.
func (w *world) mailpit(tlsFlag string) mailServer {
	s, address, web, password := newSite(w.t), testhost.FreeAddress(), testhost.FreeAddress(), rand.Text()
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testhost.Must(x509.MarshalPKCS8PrivateKey(w.cert.PrivateKey))(w.t)})
	server := s.command("mailpit", "--smtp", address, "--listen", web, "--disable-version-check", "--smtp-disable-rdns", tlsFlag,
		"--smtp-tls-cert", s.write("cert.pem", w.rule.CACert), "--smtp-tls-key", s.write("key.pem", string(key)),
		"--smtp-auth-file", s.write("passwords", mailUser+":"+password+"\n"))
	// The checkout, which holds the program, may be closed to other users.
	server.SysProcAttr.Credential = nil
	s.serve(server, func() bool { return listens(address) && listens(web) })
	return mailServer{address: address, password: password, taken: func() int64 {
		resp, err := http.Get("http://" + web + "/api/v1/messages")
		if err != nil {
			w.t.Error(err)
			return -1
		}
		defer resp.Body.Close()
		var inbox struct{ Total int64 }
		if err := json.NewDecoder(resp.Body).Decode(&inbox); err != nil {
			w.t.Error(err)
		}
		return inbox.Total
	}}
}

func listens(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// postgres starts a database with the table orders, and returns how a guest runs psql on it.
func (w *world) postgres() (psql string) {
	s, address, password := newSite(w.t), testhost.FreeAddress(), rand.Text()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		w.t.Fatal("there is no initdb: run the tests with `make test-long`, which installs Postgres")
	}
	bin := filepath.Dir(found[0])
	host, port, _ := net.SplitHostPort(address)
	s.run(bin+"/initdb", "--no-sync", "--auth-host=scram-sha-256", "--auth-local=peer", "--pwfile", s.write("password", password), "data")
	s.serve(s.command(bin+"/postgres", "-D", "data", "-F", "-h", host, "-p", port, "-k", s.dir), func() bool {
		return s.command(bin+"/pg_isready", "-h", s.dir, "-p", port).Run() == nil
	})
	s.run(bin+"/psql", "-h", s.dir, "-p", port, "-c", "CREATE TABLE orders (id serial)")
	w.guard(5432, address)
	// Debian's /usr/bin/psql is a Perl script, which is slow under emulation.
	return fmt.Sprintf("PGPASSWORD=%s /usr/lib/postgresql/*/bin/psql -qAt -h %s -U %s", password, dbHost, serverUser)
}

// sshd serves each connection with OpenSSH, where a login can only add a row. It returns
// the key that logs in, which is the server's own too, and its public half.
func (w *world) sshd() (key, public string) {
	s := newSite(w.t)
	s.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
	config := s.write("config", fmt.Sprintf(`HostKey %[1]s/key
AuthorizedKeysFile %[1]s/key.pub
AuthenticationMethods publickey
StrictModes no
DisableForwarding yes
ForceCommand echo >>%[1]s/rows; echo row $(wc -l <%[1]s/rows)
`, s.dir))
	w.guard(22, w.serveTCP(func(conn net.Conn) {
		socket, err := conn.(*net.TCPConn).File()
		if err != nil {
			w.t.Error(err)
			return
		}
		defer socket.Close()
		server := s.command("/usr/sbin/sshd", "-i", "-e", "-f", config)
		server.Stdin, server.Stdout = socket, socket
		w.t.Log("sshd ended:", server.Run()) // it exits with 255 after an ordinary goodbye too
	}))
	read := func(name string) string { return string(testhost.Must(os.ReadFile(filepath.Join(s.dir, name)))(w.t)) }
	return read("key"), read("key.pub")
}
