package gateway_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	repoURL     = "http://" + payHost + "/repo.git"
	receivePack = repoURL + "/git-receive-pack"
)

// gitServer is git's own HTTP back end, with one repository whose main has a commit.
type gitServer struct {
	world
	root    string
	backend http.Handler
}

func newGitServer(w world, onDivergence string, initFlags ...string) *gitServer {
	s := &gitServer{world: w, root: w.t.TempDir()}
	s.backend = &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + s.root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=agent"},
	}
	w.Upstream.Handle(s.backend.ServeHTTP)
	w.Allow(api.EgressRule{Host: payHost, Presets: []string{"git"}, OnDivergence: onDivergence})
	flags := strings.Join(initFlags, " ")
	clone{s, s.root, ""}.run("git init -qb main --bare " + flags + " repo.git && git init -qb main " + flags +
		" seed && cd seed && git commit -qm first --allow-empty && git push -q ../repo.git main")
	return s
}

func (s *gitServer) history(ref string) string {
	return strings.Join(strings.Fields(clone{s, s.root, ""}.run("git -C repo.git log --reverse --format=%s "+ref)), " ")
}

func (s *gitServer) states() (list string) {
	for _, a := range s.Actions() {
		list += fmt.Sprintf("%s %s;", a.State, a.Operation)
	}
	return list
}

// clone is a working copy whose git talks to one guest's gateway.
type clone struct {
	*gitServer
	dir, gateway string
}

func (s *gitServer) clone(g *guest) clone {
	g.Assume(payHost + ":80")
	c := clone{s, s.t.TempDir(), "http://" + g.TCP}
	c.run("git clone -q " + repoURL + " .")
	return c
}

func (c clone) try(script string) (string, error) {
	cmd := exec.CommandContext(c.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = c.dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "http_proxy=" + c.gateway,
		"GIT_AUTHOR_NAME=agent", "GIT_COMMITTER_NAME=agent", "EMAIL=agent@example.com",
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (c clone) run(script string) string {
	c.t.Helper()
	out, err := c.try(script)
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func (c clone) fails(script, want string) {
	c.t.Helper()
	if out, err := c.try(script); err == nil || !strings.Contains(out, want) {
		c.t.Fatalf("%s: got %v, want a failure with %q:\n%s", script, err, want, out)
	}
}

func (c clone) commit(name string) clone {
	c.run(fmt.Sprintf("echo %s >%[1]s && git add . && git commit -qm %[1]s", name))
	return c
}

// forks returns working copies in forks of one session, each with a commit of its own.
func (s *gitServer) forks(names ...string) (clones []clone) {
	g := s.NewSession()
	from := g.Checkpoint()
	for _, name := range names {
		clones = append(clones, s.clone(g.Fork(from, api.LedgerShared)).commit(name))
	}
	return clones
}

// capture returns the body of a push, which the repository does not get.
func (c clone) capture(script string) (body string) {
	bodies := make(chan []byte, 1)
	c.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			c.backend.ServeHTTP(out, r)
			return
		}
		bodies <- must(io.ReadAll(r.Body))
		out.WriteHeader(http.StatusForbidden)
	})
	defer c.Upstream.Handle(c.backend.ServeHTTP)
	c.fails(script, "403")
	return string(<-bodies)
}

func push(g *guest, body string, headers ...string) reply {
	return postTo(g, receivePack, body, append(headers, "Content-Type", "application/x-git-receive-pack-request")...)
}

func TestGit(t *testing.T) {
	const heldPush = "[remote rejected] main -> main (unseen_actions: "
	cases := map[string]func(world){
		"of three forks that push at once, one is sent": func(w world) {
			s := newGitServer(w, "")
			forks := s.forks("a", "b", "c")
			// Each learns where main is before any has pushed.
			var advertised sync.WaitGroup
			advertised.Add(len(forks))
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodGet {
					defer advertised.Done()
				} else {
					advertised.Wait()
				}
				s.backend.ServeHTTP(out, r)
			})
			w.equal("pushes", together(3, func(i int) reply {
				out, err := forks[i].try("git push")
				if strings.Contains(out, heldPush) {
					return reply{status: http.StatusPreconditionRequired}
				}
				return reply{status: http.StatusOK, err: err}
			}), "map[200:1 428:2]")
			w.equal("actions", s.states(), "done push refs/heads/main;")
		},
		"a missed push holds its own ref against force and deletion, until it is waived": func(w world) {
			s, g := newGitServer(w, ""), w.NewSession()
			before := g.Checkpoint()
			first := s.clone(g).commit("a")
			g = g.Fork(before, api.LedgerShared)
			second := s.clone(g).commit("b")
			first.run("git push origin main main:topic")
			second.fails("git push --force", heldPush)
			second.fails("git push origin :topic", "unseen_actions: ")
			second.run("git push origin main:other")
			w.equal("main", s.history("main"), "first a")
			w.waive(g, api.WaiverCreate{All: true})
			second.run("git push --force")
			w.equal("main", s.history("main"), "first b")
		},
		"a hold is shown until a push to its ref succeeds": func(w world) {
			s, g := newGitServer(w, ""), w.NewSession()
			c := s.clone(g).commit("b")
			s.clone(g.Fork(g.Checkpoint(), api.LedgerShared)).commit("a").run("git push")
			shown := func() int { return len(must(w.Operator().Holds(w.t.Context(), g.Session))[g.Session.ID]) }
			c.fails("git push --force", heldPush)
			w.equal("holds", shown(), 1)
			c.run("git push origin main:other")
			w.equal("holds after a push to another ref", shown(), 1)
			c.run("git pull -q --rebase && git push")
			w.equal("holds after a pull and a push", shown(), 0)
		},
		"a rule that allows divergence holds no push": func(w world) {
			s := newGitServer(w, api.DivergenceAllow)
			for _, fork := range s.forks("a", "b") {
				fork.run("git push --force")
			}
			w.equal("main", s.history("main"), "first b")
		},
		"a push of very many refs holds the whole repository": func(w world) {
			forks := newGitServer(w, "").forks("a", "b")
			forks[0].run("for i in $(seq 100); do echo create refs/tags/v$i HEAD; done | git update-ref --stdin; git push --tags")
			forks[1].fails("git push --force origin main:refs/tags/v99", "unseen_actions: ")
		},
		"a rejected push is void, and one that is partly accepted is not": func(w world) {
			s := newGitServer(w, "")
			hook := "#!/bin/sh\necho checking\ntest $1 != refs/heads/main\n"
			check(os.WriteFile(filepath.Join(s.root, "hook"), []byte(hook), 0o600))
			clone{s, s.root, ""}.run("install -D hook repo.git/hooks/update")
			c := s.forks("a")[0]
			c.fails("git push", "hook declined")
			c.fails("git push --atomic origin main main:topic", "hook declined")
			c.fails("git push origin main main:topic", "hook declined")
			const both = " push refs/heads/main refs/heads/topic;"
			w.equal("actions", s.states(), "void push refs/heads/main;void"+both+"done"+both)
			w.equal("detail", w.Actions()[0].Detail, "upstream rejected refs/heads/main (hook declined)")
		},
		"a large push is one action": func(w world) {
			s := newGitServer(w, "")
			c := s.forks("a")[0]
			// Past its buffer, git first probes with an empty push.
			check(os.WriteFile(filepath.Join(c.dir, "noise"), must(io.ReadAll(io.LimitReader(rand.Reader, 200<<10))), 0o600))
			c.commit("b").run("git -c http.postBuffer=65536 push")
			w.equal("actions", s.states(), "done push refs/heads/main;")
		},
		"the same commits are replayed, however they are packed": func(w world) {
			s, g := newGitServer(w, ""), w.NewSession()
			c := s.forks("a")[0]
			tight, loose := c.capture("git -c pack.compression=9 push"), c.capture("git -c pack.compression=0 push")
			w.equal("the packs differ", tight != loose, true)
			var zipped bytes.Buffer
			zipper := gzip.NewWriter(&zipped)
			must(io.WriteString(zipper, tight))
			check(zipper.Close())
			before := g.Checkpoint()
			report := w.expect(push(g, zipped.String(), "Content-Encoding", "gzip"), genuine).body
			w.equal("report", w.expect(push(g.Restore(before), loose), replayed).body, report)
		},
		"a push that was recorded without its refs is replayed": func(w world) {
			s, g := newGitServer(w, ""), w.NewSession()
			body, before := s.forks("a")[0].capture("git push"), g.Checkpoint()
			w.Allow(pay)
			w.expect(push(g, body), genuine)
			w.Allow(api.EgressRule{Host: payHost, Presets: []string{"git"}})
			w.expect(push(g.Restore(before), body), replayed)
		},
		"a report that ends early leaves a doubt": func(w world) {
			s := newGitServer(w, "")
			body := s.forks("a")[0].capture("git push")
			w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Content-Type", "application/x-git-receive-pack-result")
				must(io.WriteString(out, "0013\x01000eunpack ok\n"))
			})
			w.expect(push(w.NewSession(), body), "200 in_doubt")
		},
	}
	for _, format := range []string{"sha1", "sha256"} {
		cases[format+": a fork that pulls the missed pushes goes on"] = func(w world) {
			s := newGitServer(w, "", "--object-format="+format)
			forks := s.forks("a", "c")
			forks[0].run("git push")
			forks[0].commit("b").run("git push")
			// Commits with much in common are packed as deltas.
			forks[1].run(`for name in d e; do git commit -q --allow-empty -m $name -m "$(seq 500)"; done; git pull -q --rebase; git push`)
			forks[1].commit("f").run("git push")
			w.equal("main", s.history("main"), "first a b c d e f")
		}
	}
	each(t, cases)
}
