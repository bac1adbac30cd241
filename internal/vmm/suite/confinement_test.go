package suite

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

func TestVMMsAreConfined(t *testing.T) {
	h, source := session(t)
	h.Fork(t, h.Checkpoint(t, source))
	vmms := h.VMMs()
	if len(vmms) != 2 {
		t.Fatalf("found the VMMs %v", vmms)
	}
	one, other := proc(vmms[0]), proc(vmms[1])

	t.Run("each has its own user, and no privilege", func(t *testing.T) {
		if one.uid(t) == other.uid(t) {
			t.Errorf("both run as %d", one.uid(t))
		}
		for _, p := range []proc{one, other} {
			uid := p.uid(t)
			if uid < vmm.DefaultFirstUID || uid >= vmm.DefaultFirstUID+vmm.UIDs {
				t.Errorf("the user %d is outside the range", uid)
			}
			for _, thread := range p.threads(t) {
				equal(t, "users", thread["Uid"], fmt.Sprintf("%d %[1]d %[1]d %[1]d", uid))
				equal(t, "groups", thread["Gid"], thread["Uid"])
				equal(t, "other groups", strings.TrimPrefix(thread["Groups"], strconv.Itoa(uid)), "")
				for _, set := range []string{"CapPrm", "CapEff", "CapAmb"} {
					equal(t, set, strings.Trim(thread[set], "0"), "")
				}
			}
		}
	})

	t.Run("system calls are filtered", func(t *testing.T) {
		if testhost.VMM() == "firecracker" && strings.Contains(one.read(t, "exe"), "GLIBC_TUNABLES") {
			t.Skip("this Firecracker was built with glibc, and only musl builds have a filter")
		}
		for _, thread := range one.threads(t) {
			equal(t, thread["Name"]+"'s seccomp mode", thread["Seccomp"], "2")
			equal(t, thread["Name"]+"'s no_new_privs", thread["NoNewPrivs"], "1")
		}
	})

	t.Run("its root holds only its own files", func(t *testing.T) {
		if !os.SameFile(testhost.Must(os.Stat(one.path("root")))(t), testhost.Must(os.Stat(one.jailRoot(t)))(t)) {
			t.Fatal("its root is not its jail")
		}
		own := []string{vmm.FileMemory, vmm.FileChanges, vmm.FileDisk, vmm.FileState, vmm.FileSocket, "dev", "run"}
		for _, entry := range testhost.Must(os.ReadDir(one.path("root")))(t) {
			if name := entry.Name(); !slices.Contains(own, name) && !strings.HasPrefix(name, "firecracker") {
				t.Errorf("its root has %s", name)
			}
		}
		for _, fd := range testhost.Must(filepath.Glob(one.path("fd/*")))(t) {
			if info, err := os.Stat(fd); err == nil && info.IsDir() {
				t.Errorf("it holds the directory %s, which leads out", testhost.Must(os.Readlink(fd))(t))
			}
		}
	})

	t.Run("outside its root its user opens nothing", func(t *testing.T) {
		// An operator may have made the data directory, and left it open.
		for _, dir := range []string{h.DataDir, filepath.Dir(h.DataDir)} {
			if err := os.Chmod(dir, 0o755); err != nil {
				t.Fatal(err)
			}
		}
		open := func(path string) (string, error) {
			cmd := exec.Command("sh", "-c", `: < "$1"`, "sh", path)
			cmd.Dir, cmd.Env = "/", []string{}
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(one.uid(t)), Gid: uint32(one.uid(t))}}
			said, err := cmd.CombinedOutput()
			return string(said), err
		}
		if said, err := open(h.DataDir); err != nil {
			t.Fatalf("it is not a fair test: %v: %s", err, said)
		}
		for _, path := range []string{
			filepath.Join(other.jailRoot(t), vmm.FileDisk), other.path("root/" + vmm.FileDisk), other.path("mem"),
			filepath.Join(h.DataDir, "store/format"), filepath.Join(h.DataDir, "pager/mnt"), filepath.Join(h.DataDir, "cluster.key"),
		} {
			testhost.Must(os.Stat(path))(t)
			said, _ := open(path)
			contains(t, said, "Permission denied")
		}
	})

	t.Run("a cgroup limits it", func(t *testing.T) {
		limits := one.cgroup(t, h)
		memory := map[string]int{"firecracker": 256 + 16 + 256, "qemu": 256 + 16 + 768}[testhost.VMM()]
		equal(t, "memory", limits("memory.max", "memory.limit_in_bytes"), strconv.Itoa(memory<<20))
		equal(t, "processor time", limits("cpu.max", "cpu.cfs_quota_us"), "200000")
		equal(t, "threads", limits("pids.max"), "256")
	})
}

func TestGuestThatUsesAllItsMemoryStaysWithinItsCgroup(t *testing.T) {
	h, s := session(t)
	h.Sh(t, s, "mkdir /all; mount -t tmpfs -o size=140m all /all; head -c 140m /dev/zero > /all/full; head -c 64m /dev/zero > /cached")
	h.Checkpoint(t, s)
	equal(t, "the guest", h.Sh(t, s, "stat -c %s /all/full"), strconv.Itoa(140<<20))
	usage := proc(h.VMMs()[0]).cgroup(t, h)("memory.current", "memory.usage_in_bytes")
	if mib := testhost.Must(strconv.Atoi(usage))(t) >> 20; mib < 140 {
		t.Errorf("the cgroup is charged for %d MiB, so it does not count the guest", mib)
	}
}

func TestHostRefusesWhatItCannotHold(t *testing.T) {
	h := testhost.Start(t, "--max-memory-mib", "300", "--max-vcpus", "1")
	small := api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 128, DiskMiB: api.MinDiskMiB}
	template := h.Template(t, "small", small)
	small.VCPUs = 2
	_, err := h.Build(t.Context(), "wide", small)
	refused(t, err, api.CodeNoCapacity, "2 vCPUs", "--max-vcpus")

	start := func() error {
		s, err := h.Client.Sessions.Create(t.Context(), api.SessionCreate{TemplateID: template.ID})
		if err == nil {
			_, err = h.Client.WaitSession(t.Context(), s.ID)
		}
		return err
	}
	first := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	results := make(chan error)
	for range 3 {
		go func() { results <- start() }()
	}
	for range 3 {
		if err := <-results; err != nil {
			refused(t, err, api.CodeNoCapacity, "128 MiB", "256 of the 300 MiB", "--max-memory-mib")
		}
	}
	equal(t, "VMMs", len(h.VMMs()), 2)

	// The next hostd counts the VMs that it adopts.
	h.Stop(syscall.SIGKILL)
	h.Flags = []string{"--max-vms", "2"}
	h.Restart(t)
	refused(t, start(), api.CodeNoCapacity, "2 of the 2 VMs", "--max-vms")
	h.Desire(t, first, api.DesiredSuspended)
	if err := start(); err != nil {
		t.Errorf("with one suspended: %v", err)
	}
}

// proc is a VMM, as /proc shows it.
type proc int

func (p proc) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

func (p proc) read(t *testing.T, name string) string {
	return string(testhost.Must(os.ReadFile(p.path(name)))(t))
}

func (p proc) uid(t *testing.T) int {
	return testhost.Must(strconv.Atoi(strings.Fields(p.threads(t)[0]["Uid"])[0]))(t)
}

func (p proc) jailRoot(t *testing.T) string {
	return filepath.Join(testhost.Must(os.Readlink(p.path("fd/1")))(t), "../../root")
}

// threads returns the status of each thread. KVM's own workers are the kernel's.
func (p proc) threads(t *testing.T) (threads []map[string]string) {
	for _, path := range testhost.Must(filepath.Glob(p.path("task/*/status")))(t) {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue
		}
		status := map[string]string{}
		for line := range strings.Lines(string(text)) {
			name, value, _ := strings.Cut(line, ":")
			status[name] = strings.Join(strings.Fields(value), " ")
		}
		if !strings.HasPrefix(status["Name"], "kvm-") {
			threads = append(threads, status)
		}
	}
	if len(threads) == 0 {
		t.Fatalf("process %d has no threads", p)
	}
	return threads
}

// cgroup returns a reader of the first word in whichever of some files the process's groups have.
func (p proc) cgroup(t *testing.T, h *testhost.Host) func(files ...string) string {
	groups := slices.DeleteFunc(cgroup.Existing(filepath.Join(h.DataDir, "jails")), func(dir string) bool {
		return !strings.Contains(p.read(t, "cgroup"), "/"+filepath.Base(dir)+"\n")
	})
	return func(files ...string) string {
		for _, dir := range groups {
			for _, file := range files {
				if text, err := os.ReadFile(filepath.Join(dir, file)); err == nil {
					equal(t, "the processes in "+dir, string(testhost.Must(os.ReadFile(dir+"/cgroup.procs"))(t)), fmt.Sprintln(int(p)))
					return strings.Fields(string(text))[0]
				}
			}
		}
		t.Fatalf("none of %q is in %q: see what `hostd doctor` says of cgroups", files, groups)
		return ""
	}
}
