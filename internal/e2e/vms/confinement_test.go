package vms

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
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

	t.Run("a full console takes no more, and stops no guest", func(t *testing.T) {
		for _, p := range []proc{one, other} {
			console := testhost.Must(os.OpenFile(p.path("fd/1"), os.O_WRONLY|os.O_APPEND, 0))(t)
			defer console.Close()
			if _, err := console.Write(make([]byte, 32<<20)); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("writing 32 MiB to the console: %v", err)
			}
		}
		equal(t, "the guest", h.Sh(t, source, "seq 20 > /dev/console; echo alive"), "alive")
	})

	t.Run("a cgroup limits it", func(t *testing.T) {
		memory := map[string]int{"firecracker": 256 + 16 + 256, "qemu": 256 + 16 + 768}[testhost.VMM()]
		equal(t, "memory", one.cgroup(t, h, "memory.max", "memory.limit_in_bytes"), strconv.Itoa(memory<<20))
		equal(t, "processor time", one.cgroup(t, h, "cpu.max", "cpu.cfs_quota_us"), "200000")
		equal(t, "threads", one.cgroup(t, h, "pids.max"), "256")
	})
}
