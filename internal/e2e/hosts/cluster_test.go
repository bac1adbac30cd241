package hosts

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
)

// hostID also shows that the host answers.
func hostID(t *testing.T, h *testhost.Host) string {
	return testhost.Must(h.Client.Info(t.Context()))(t).HostID
}

// runsOn checks a session's record against the processes of the host that it names.
func runsOn(t *testing.T, h *testhost.Host, s *api.Session) {
	t.Helper()
	s = latest(t, h, s)
	equal(t, "the host of "+s.Name, s.HostID, hostID(t, h))
	equal(t, "the state of "+s.Name, s.State, api.SessionRunning)
	says(t, strings.Join(h.Traces(), " "), s.ExecutionID)
}

// These run in order, on two hosts that share a directory for their store.
func TestTwoHostsActAsOne(t *testing.T) {
	members, dir := startEtcd(t, 1), t.TempDir()
	shared := append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
	a := testhost.Start(t, slices.Concat(shared, []string{"--name", "a", "--max-vms", "2"})...)
	b := testhost.Start(t, slices.Concat(shared, []string{"--name", "b", "--max-vms", "1", "--listen", "127.0.0.1:0"})...)
	spec := a.WorkloadSpec(t, 128, 1)
	s := b.Session(t, api.SessionCreate{TemplateID: a.Template(t, "workload", spec).ID, HostID: "a"})
	runsOn(t, a, s)
	hash := b.Sh(t, s, changeState)
	saved := b.Checkpoint(t, s)

	t.Run("streams are forwarded", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "file")
		check(t, os.WriteFile(file, []byte(strings.Repeat("through b\n", 100_000)), 0o600))
		cairn(t, b, 0, "cp", file, s.Name+":/copied")
		cairn(t, b, 0, "cp", s.Name+":/copied", file+".back")
		run(t, 0, exec.Command("cmp", file, file+".back"))

		conn := testhost.Must(b.Client.Connect(t.Context(), s.ID, 8080))(t)
		defer conn.Close()
		fmt.Fprint(conn, "GET /count HTTP/1.0\r\n\r\n")
		says(t, string(testhost.Must(io.ReadAll(conn))(t)), "200 OK", "\r\n\r\n1")
	})

	t.Run("a token is checked wherever it arrives", func(t *testing.T) {
		info := testhost.Must(b.Client.Info(t.Context()))(t)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(info.CACert))
		remote := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
		defer remote.CloseIdleConnections()
		ask := func(header, value string) string {
			req := testhost.Must(http.NewRequest(http.MethodGet, info.Endpoint+"/v1/sessions/"+s.ID+"/ports/8080/mirror/a%2Fb", nil))(t)
			req.Header.Set(header, value)
			resp, err := remote.Do(req)
			check(t, err)
			defer resp.Body.Close()
			return string(testhost.Must(io.ReadAll(resp.Body))(t))
		}
		says(t, ask("Cairn-Peer-User", "user:root"), string(api.CodeUnauthenticated))
		token := testhost.Must(a.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleSession, SessionID: s.ID}))(t).Secret
		seen := ask("Authorization", "Bearer "+token)
		says(t, seen, "/mirror/a%2Fb")
		if strings.Contains(seen, "Cairn-Peer") || strings.Contains(seen, token) {
			t.Errorf("the guest saw %s", seen)
		}
	})

	t.Run("only members are let in", func(t *testing.T) {
		peer := testhost.Must(a.Client.Hosts(t.Context()))(t)[0]
		for keyPath, want := range map[string]bool{filepath.Join(dir, "key"): true, filepath.Join(dir, "other"): false} {
			caller := testhost.Must(cluster.New(nil, testhost.Must(keyring.Load(keyPath, true))(t), api.Host{ID: api.NewID("hst")}))(t)
			err := caller.Call(t.Context(), peer, placement.OfferPath, placement.Inquiry{}, new(placement.Offer))
			equal(t, fmt.Sprintf("let in with %s (%v)", keyPath, err), err == nil, want)
		}
		// A caller that trusts anybody, and has no certificate, is refused by the host itself.
		anybody := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		resp, err := anybody.Get("https://" + peer.PeerAddress + "/healthz")
		if err == nil {
			resp.Body.Close()
			t.Error("it was answered")
		}

		c := testhost.New(t, shared...)
		says(t, refusesToServe(t, c, "--cluster-key", filepath.Join(dir, "other")), "is not the key of cluster")
		says(t, refusesToServe(t, c, "--etcd", "http://etcd.invalid:2379"), "has no TLS")
	})

	t.Run("a start goes where there is room", func(t *testing.T) {
		first, second := a.Fork(t, saved), a.Fork(t, saved)
		if first.HostID == second.HostID {
			t.Errorf("both are on %s", first.HostID)
		}
		equal(t, "the forks", a.Sh(t, first, hashState)+a.Sh(t, second, hashState), hash+hash)
		says(t, cairn(t, a, 1, "fork", saved.ID, "--name", "third"), "no host that is up", hostID(t, a), hostID(t, b), "--max-vms")
		says(t, cairn(t, b, 1, "host", "drain", "a"), "--max-vms")
		runsOn(t, a, s)
	})

	t.Run("a drain that runs out of room leaves the rest running", func(t *testing.T) {
		says(t, cairn(t, b, 0, "host", "enable", "a"), "is active")
		fork := a.Session(t, api.SessionCreate{CheckpointID: saved.ID, HostID: "a"})
		says(t, cairn(t, b, 1, "host", "drain", "a"), "--max-vms")
		equal(t, "VMs on a and on b", fmt.Sprint(len(a.VMMs()), len(b.VMMs())), "1 1")
		equal(t, "the sessions", a.Sh(t, s, hashState)+a.Sh(t, fork, hashState), hash+hash)
		cairn(t, b, 0, "host", "enable", "a")
		cairn(t, a, 0, "host", "drain", "b")
		cairn(t, a, 0, "host", "enable", "b")
	})

	t.Run("a suspended session wakes on another host", func(t *testing.T) {
		says(t, cairn(t, a, 1, "host", "declare-dead", "b"), "may be well")
		runsOn(t, a, s)
		check(t, a.Shutdown())
		equal(t, "its state", b.Sh(t, s, hashState), hash)
		runsOn(t, b, s)
		says(t, cairn(t, b, 0, "host", "list"), "active (down)")
		says(t, cairn(t, b, 1, "host", "drain", "b"), "no other host")
	})

	t.Run("a data directory stays with its cluster", func(t *testing.T) {
		flags := a.Flags
		a.Flags = nil
		says(t, refusesToServe(t, a), "belongs to cluster")
		a.Flags = flags
		a.Restart(t)
	})

	t.Run("a drain moves what runs", func(t *testing.T) {
		says(t, cairn(t, a, 0, "host", "drain", "b"), "is drained", s.Name)
		runsOn(t, a, s)
		equal(t, "its state", b.Sh(t, s, hashState), hash)
		equal(t, "left on the drained host", strings.Join(b.Traces(), " "), "")
		says(t, cairn(t, a, 1, "fork", saved.ID, "--name", "refused", "--host", "b"), "cairn host enable")
	})
}
