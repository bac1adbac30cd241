package upgrade

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// These change, and hash, a file in memory and one on the disk.
const (
	hashState   = "cat /dev/shm/state /state | sha256sum"
	changeState = "head -c 300000 /dev/urandom > /dev/shm/state; head -c 300000 /dev/urandom > /state; " + hashState
)

var (
	// doWork is one action of each kind: known by its key, known by its content, and a command.
	doWork  = post("/charges", "A-1") + post("/notes", "A-1") + "cairn-guest once job -- cat /proc/sys/kernel/random/uuid"
	doubted = post("/refunds", "B-2")
)

// A legacy is what a release left on a host.
type legacy struct {
	programs string
	service  *service
	// The hashes of the checkpoint's state, and of each session's.
	checkpoint string
	sessions   map[string]string
	work       string // what doWork printed
	command    string // the ID of one that still runs
	doubt      string
	token      string
	backup     string // a directory, with the file, the store and the key
	vmms       []int
	pagers     []int
	records    map[string]any
}

func TestTodayTakesOverFromEveryRelease(t *testing.T) {
	var problem bytes.Buffer
	build := exec.Command("../../../tools/setup/build-releases")
	build.Stderr = &problem
	releases, err := build.Output()
	if err != nil || len(releases) == 0 {
		t.Fatalf("build the releases: %v\n%s", err, &problem)
	}
	for line := range strings.Lines(string(releases)) {
		version, programs, _ := strings.Cut(strings.TrimSpace(line), " ")
		t.Run(version, func(t *testing.T) { upgradeFrom(t, programs) })
	}
}

// upgradeFrom's steps run in order, and each leaves what the next needs.
func upgradeFrom(t *testing.T, programs string) {
	l := &legacy{programs: programs, service: newService(t), backup: t.TempDir()}
	h := testhost.New(t)
	released := site{t: t, Host: h, clients: programs, workdir: t.TempDir()}.with("TF_VAR_service=" + l.service.address)
	check(t, os.CopyFS(released.workdir, os.DirFS("testdata")))
	h.Programs = programs
	h.Restart(t)
	l.leave(released)
	routes, printed := routesOf(released), tour(released, "then")
	l.vmms, l.pagers, l.records = h.VMMs(), h.Pagers(), records(released)

	h.Programs = ""
	h.Restart(t)
	today := released.using(testhost.Bin(""))
	for _, step := range []struct {
		name string
		run  func(site)
	}{
		{"the running VMs are adopted", l.adopted},
		{"every record reads the same", func(s site) { keepsValues(s.t, l.records, records(s)) }},
		{"the plan is empty", site.planIsEmpty},
		{"the released clients still work", l.oldClientsWork},
		{"memory is intact", l.memoryIsIntact},
		{"the actions replay", l.actionsReplay},
		{"the doubt stands", l.doubtStands},
		{"the secret works", l.secretWorks},
		{"the token works", l.tokenWorks},
		{"the old checkpoint and template start", l.snapshotsStart},
		{"the old checkpoint boots from its disk", l.diskBoots},
		{"every route and its fields are there", func(s site) { keeps(s.t, routes, routesOf(s)) }},
		{"every command and flag is there", func(s site) { keepsCommands(s.using(programs), s) }},
		{"every field that commands print is there", func(s site) { keeps(s.t, printed, tour(s, "now")) }},
		{"every attribute is there", func(s site) { keeps(s.t, attributesOf(s.using(programs)), attributesOf(s)) }},
		{"the store is not converted under the old pager", l.oldPagerStopsConversion},
		{"an adopted VM moves to the new pager", l.survivesShutdown},
		{"the store is converted", l.storeConverts},
		{"all can be destroyed", func(s site) { s.terraform("destroy", "-auto-approve") }},
		{"the backup restores", l.backupRestores},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(today.in(t)) })
	}
}

// leave uses nothing but the release's own programs.
func (l *legacy) leave(s site) {
	s.apply("active")
	l.checkpoint = s.sh("agent", hashState)
	l.work = s.sh("agent", doWork)
	if !strings.HasPrefix(l.work, "effect 1;effect 2;") {
		s.t.Fatalf("the agent's work printed %q", l.work)
	}
	l.service.failing.Store(true)
	s.sh("resting", doubted)
	l.service.failing.Store(false)
	l.doubt = doubts(s)
	if !api.IsID(l.doubt) {
		s.t.Fatalf("the doubts are %q, want one", l.doubt)
	}
	// The running sessions' changes are in no snapshot, so only their VMs have them.
	l.sessions = map[string]string{}
	for _, name := range []string{"agent", "attempt", "resting"} {
		l.sessions[name] = s.sh(name, changeState)
	}
	l.command = s.cairn("exec", "agent", "--detach", "--", "sh", "-c", "echo before; until [ -e /go ]; do sleep 1; done; echo after")
	s.apply("suspended")
	l.token = decode[api.Token](s.t, s.cairn("token", "create", "--role", "read-only", "--name", "reader", "--json")).Secret
	s.cairn("backup", filepath.Join(l.backup, "file"), "--", "cp", "-a", filepath.Join(s.DataDir, "store"), filepath.Join(s.DataDir, "cluster.key"), l.backup)
}

func doubts(s site) string {
	var ids []string
	for _, action := range decode[[]api.Action](s.t, s.cairn("ledger", "list", "--state", "in_doubt", "--json")) {
		ids = append(ids, action.ID)
	}
	return strings.Join(ids, " ")
}

// records is what the CLI says of every object.
func records(s site) map[string]any {
	all := map[string]any{}
	for _, command := range []string{
		"template list", "policy list", "secret list", "session list", "checkpoint list", "checkpoint list --deleted",
		"ledger list", "token list", "project list", "logs agent --egress", "tree",
	} {
		all[command] = decode[any](s.t, s.cairn(strings.Fields(command+" --json")...))
	}
	return all
}

func (l *legacy) adopted(s site) {
	s.same("the number of the release's VMMs and pagers", []int{len(l.vmms), len(l.pagers)}, []int{2, 1})
	s.sh("agent", "touch /go")
	s.same("a command that ran through the upgrade", s.cairn("attach", "agent", l.command), "before\nafter")
	s.same("the VMMs' processes", s.VMMs(), l.vmms)
	s.same("the pager's process", s.Pagers(), l.pagers)
}

func (l *legacy) oldClientsWork(s site) {
	s = s.using(l.programs)
	s.planIsEmpty()
	s.same("a command's output", s.sh("agent", "echo $MODE"), "upgrade")
}

func (l *legacy) memoryIsIntact(s site) {
	s.apply("active")
	for name, hash := range l.sessions {
		s.same("the state of "+name, s.sh(name, hashState), hash)
	}
}

// replays has a session that missed the agent's work do it again.
func (l *legacy) replays(s site, session string) {
	s.t.Helper()
	effects := l.service.effects.Load()
	s.same("a write by "+session+", which has missed some", s.sh(session, post("/notes", "C-3")), "428")
	s.same("the work of "+session, s.sh(session, doWork), l.work)
	s.same("effects", l.service.effects.Load(), effects)
}

func (l *legacy) actionsReplay(s site) { l.replays(s, "attempt") }

func (l *legacy) doubtStands(s site) {
	effects := l.service.effects.Load()
	s.same("the doubts", doubts(s), l.doubt)
	s.same("a retry", s.sh("resting", doubted), "502")
	s.cairn("ledger", "resolve", l.doubt, "--happened")
	s.same("a retry once it is known to have happened", s.sh("resting", doubted), "409")
	s.same("effects", l.service.effects.Load(), effects)
}

// secretWorks also shows that the agent is known to have read its answers, or it would be held.
func (l *legacy) secretWorks(s site) {
	s.same("a new payment", s.sh("agent", post("/charges", "D-4")), "effect 4;")
}

func (l *legacy) tokenWorks(s site) {
	s = s.with("CAIRN_TOKEN=" + l.token)
	s.cairn("session", "show", "agent")
	refusal, err := s.program("cairn", "session", "suspend", "agent").CombinedOutput()
	if err == nil || !strings.Contains(string(refusal), "read-only") {
		s.t.Errorf("a write with a read-only token gave %q", refusal)
	}
}

func (l *legacy) snapshotsStart(s site) {
	s.cairn("checkpoint", "verify", "unpaid")
	s.cairn("fork", "unpaid", "--name", "late")
	s.same("the state of a new fork", s.sh("late", hashState), l.checkpoint)
	l.replays(s, "late")
	s.cairn("session", "create", "fresh", "--template", "base")
	s.same("a new session's file", s.sh("fresh", "cat /etc/note"), "one\r\ntwo")
	s.cairn("session", "delete", "late", "fresh", "--purge")
}

// diskBoots looks for a file of the template's, since the release did not sync before a checkpoint.
func (l *legacy) diskBoots(s site) {
	s.cairn("fork", "unpaid", "--name", "booted", "--from-disk")
	s.same("a file, and no memory", s.sh("booted", "test ! -e /dev/shm/state && cat /etc/note"), "one\r\ntwo")
	l.replays(s, "booted")
	s.cairn("session", "delete", "booted", "--purge")
}

// survivesShutdown has the release's pager capture the VMs, and today's serve them.
func (l *legacy) survivesShutdown(s site) {
	s.cairn("gc")
	check(s.t, s.Shutdown())
	s.Restart(s.t)
	l.memoryIsIntact(s)
	s.planIsEmpty()
}

func (l *legacy) backupRestores(s site) {
	key := filepath.Join(l.backup, "cluster.key")
	s.Host = testhost.New(s.t, "--store", filepath.Join(l.backup, "store"), "--cluster-key", key)
	s.run(0, s.program("hostd", "restore", filepath.Join(l.backup, "file"), "--data-dir", s.DataDir, "--cluster-key", key))
	s.Restart(s.t)
	s.cairn("ledger", "quarantine", "lift")
	s.cairn("session", "resume", "agent")
	s.same("the agent's state at its last checkpoint", s.sh("agent", hashState), l.checkpoint)
	l.replays(s, "agent")
	s.cairn("session", "resume", "resting")
	s.same("the suspended session's state", s.sh("resting", hashState), l.sessions["resting"])
	l.doubtStands(s)
	l.tokenWorks(s)
}
