package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

const (
	appPort = baseline.Port
	// settleTime lets the kernel finish taking a VM apart before the next is timed.
	settleTime = 250 * time.Millisecond
	// learnTime is longer than hostd watches a first restore for its working set.
	learnTime = 4 * time.Second
)

// shape is a guest's memory, and how much of it the application holds.
type shape struct{ memoryMiB, heldMiB int }

var (
	standard = shape{1024, 256}
	small    = shape{256, 64}
	large    = shape{4096, 256}
)

// lab is what one run's experiments share. It makes each thing when it is first asked for.
type lab struct {
	ctx context.Context
	vmm string
	// step lasts for one experiment, and whole for the run. What hostd needs in
	// order to stop is in outside.
	step, whole, outside *scope
	versions             string

	hostd    *testhost.Host
	app      string
	lastSeed uint64
	guests   map[shape]*guest
	baseline *bare.Snapshot
}

// guest is a template of the application, with a checkpoint of a session that has answered once.
type guest struct {
	seed         uint64
	templateID   string
	checkpointID string
	// cold is the milliseconds from asking for the build to that answer, and build those until it was built.
	cold, build float64
	// packs are the store's files that the template added.
	packs []string
}

func newLab(ctx context.Context, vmm string) *lab {
	if vmm == noVMM {
		vmm = hostsetup.QEMU // "heap" needs one template
	}
	return &lab{ctx: ctx, vmm: vmm, whole: &scope{ctx: ctx}, outside: &scope{ctx: ctx}, guests: map[shape]*guest{}}
}

func (l *lab) try(experiment func()) error {
	l.step = &scope{ctx: l.ctx}
	err := recovered(experiment)
	if l.hostd != nil {
		err = errors.Join(err, recovered(l.purgeAll))
	}
	return errors.Join(err, l.step.close())
}

func (l *lab) close(showLogs bool) error {
	l.whole.failed = showLogs && l.ctx.Err() == nil
	return errors.Join(l.whole.close(), l.outside.close())
}

func (l *lab) host() *testhost.Host {
	if l.hostd == nil {
		check(os.Setenv("CAIRN_TEST_VMM", l.vmm))
		h := testhost.Start(l.whole, "--scrub-interval", "0", "--max-memory-mib", "0")
		info := must(h.Client.Info(l.ctx))
		l.hostd, l.versions = h, info.VMM+" "+info.VMMVersion
		l.app = must(h.Client.UploadFile(l.ctx, testhost.Bin("bench-app"))).SHA256
	}
	return l.hostd
}

// seed is never the same twice, so no build is reused and no data is stored already.
func (l *lab) seed() uint64 {
	l.lastSeed++
	return l.lastSeed
}

// create is one cold creation. It leaves the session running.
func (l *lab) create(s shape) (*guest, *api.Session) {
	h, g := l.host(), &guest{seed: l.seed()}
	before := l.packs()
	began := time.Now()
	g.templateID = must(h.Build(l.ctx, "", api.TemplateSpec{
		Image: api.ImageBuiltin, MemoryMiB: s.memoryMiB,
		Files: map[string]api.File{"/bin/app": {SHA256: l.app, Mode: "0755"}},
		Start: []string{"app", strconv.Itoa(s.heldMiB), strconv.FormatUint(g.seed, 10)},
		Ready: &api.Ready{Port: appPort, Path: "/record", Timeout: "20m"},
	})).ID
	g.build = millis(time.Since(began))
	session := l.start(g, api.SessionCreate{TemplateID: g.templateID})
	g.cold = millis(time.Since(began))
	fmt.Fprintf(os.Stderr, "%-12s built a guest of %d MiB in %.0f s\n", l.vmm, s.memoryMiB, g.build/1000)
	for name := range l.packs() {
		if !before[name] {
			g.packs = append(g.packs, name)
		}
	}
	return g, session
}

func (l *lab) guest(s shape) *guest {
	if l.guests[s] == nil {
		g, session := l.create(s)
		g.checkpointID = l.checkpoint(session).ID
		l.purge(session)
		l.warm(g, g.checkpointID)
		l.guests[s] = g
	}
	return l.guests[s]
}

// warm restores a checkpoint once, which fills the cache and teaches hostd its working set.
func (l *lab) warm(g *guest, checkpointID string) {
	s := l.fork(g, checkpointID)
	time.Sleep(learnTime)
	l.purge(s)
}

// start returns once a new session has given the right answer.
func (l *lab) start(g *guest, create api.SessionCreate) *api.Session {
	s := must(l.hostd.Client.Sessions.Create(l.ctx, create))
	checkRecord(l.get(s, "/record"), g.seed)
	return s
}

func (l *lab) fork(g *guest, checkpointID string) *api.Session {
	return l.start(g, api.SessionCreate{CheckpointID: checkpointID})
}

// timeFork returns the milliseconds from asking for a fork to its first
// response. It notes the stages in r, if that is not nil.
func (l *lab) timeFork(g *guest, checkpointID string, r *report.Result) float64 {
	var s *api.Session
	var took float64
	fork := func() { took = timed(func() { s = l.fork(g, checkpointID) }) }
	if r == nil {
		fork()
	} else {
		l.counted(fork).note(r, "", 1)
		stats, rest := must(l.hostd.Client.SessionStats(l.ctx, s.ID)), took
		for _, stage := range stats.Stages {
			r.Note(stage.Name+", ms", float64(stage.Micros)/1000)
			rest -= float64(stage.Micros) / 1000
		}
		r.Note("the API and the response, ms", rest)
		r.Note("read, MiB", float64(stats.MemoryReadBytes+stats.DiskReadBytes)/mib)
	}
	l.purge(s)
	return took
}

func (l *lab) get(s *api.Session, target string) []byte {
	var body bytes.Buffer
	if status := must(l.hostd.Client.Fetch(l.ctx, s.ID, appPort, target, &body)); status != http.StatusOK {
		panic(fmt.Errorf("GET %s answered %d", target, status))
	}
	return body.Bytes()
}

func checkRecord(got []byte, seed uint64) { check(baseline.CheckRecord(got, seed)) }

func (l *lab) dirtying(runs int) string { return fmt.Sprintf("/dirty?runs=%d&seed=%d", runs, l.seed()) }

func (l *lab) checkpoint(s *api.Session) *api.Checkpoint {
	return must(l.hostd.Client.Checkpoints.Create(l.ctx, api.CheckpointCreate{SessionID: s.ID}))
}

func (l *lab) purge(sessions ...*api.Session) {
	each(len(sessions), 4, func(i int) { check(l.hostd.Client.Sessions.Purge(l.ctx, sessions[i].ID)) })
	time.Sleep(settleTime)
}

// purgeAll removes the VMs that an experiment left.
func (l *lab) purgeAll() {
	for _, s := range must(l.hostd.Client.Sessions.List(l.ctx)) {
		if s.State != api.SessionSuspended {
			l.purge(&s)
		}
	}
}

// bareSeed is that of the bare guest's data.
const bareSeed = 1

// restoreBare returns the standard guest on the bare VMM once it has answered,
// and the milliseconds that that took.
func (l *lab) restoreBare() (vm *bare.VM, took float64) {
	if l.baseline == nil {
		tools := hostsetup.ToolsFromEnv()
		find := tools.FindQEMU
		if l.vmm == hostsetup.Firecracker {
			find = tools.FindFirecracker
		}
		l.baseline = must(bare.Take(l.ctx, bare.Guest{
			VMM: l.vmm, Binary: must(find()), Kernel: tools.GuestKernel(),
			MemoryMiB: standard.memoryMiB, Init: testhost.Bin("bench-app"), Args: fmt.Sprint(standard.heldMiB, bareSeed),
		}, l.whole.TempDir()))
		l.timeBare(nil) // to fill the page cache
	}
	vm = must(l.baseline.Prepare(l.ctx))
	l.step.Cleanup(vm.Close)
	return vm, millis(must(vm.FirstResponse(bareSeed)))
}

func (l *lab) timeBare(r *report.Result) float64 {
	vm, took := l.restoreBare()
	if r != nil {
		counts{}.addProcess("the bare VMM", vm.PID()).note(r, "", 1)
	}
	vm.Close()
	time.Sleep(settleTime)
	return took
}
