package cgroup

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestLayoutSuitsEachKindOfHost(t *testing.T) {
	const v1 = "4:memory:/unit\n3:cpu,cpuacct:/unit\n2:pids:/docker/abc\n1:blkio:/\n0::/\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"v2": {
			map[string]string{"cgroup.subtree_control": "", "cgroup.controllers": "io cpu memory pids", "cgroup.procs": "2"},
			"[{/cairn/vm [cpu memory pids] true}]",
		},
		"v2 in a container that runs systemd": {
			map[string]string{"cgroup.subtree_control": "", "cgroup.controllers": "memory", "cgroup.type": "domain"},
			"[{/cairn/vm [memory] true}]",
		},
		"v2 in a container with processes at its top": {
			map[string]string{"cgroup.subtree_control": "", "cgroup.controllers": "memory", "cgroup.type": "domain", "cgroup.procs": "1"},
			"[]",
		},
		"v1": {
			map[string]string{"memory/unit/tasks": "", "memory/tasks": "", "cpu/unit/tasks": "", "pids/tasks": "", "blkio/tasks": ""},
			"[{/memory/unit/cairn-vm [memory] false} {/cpu/unit/cairn-vm [cpu] false} {/pids/cairn-vm [pids] false}]",
		},
	} {
		mount, files := t.TempDir(), fstest.MapFS{}
		for path, text := range c.files {
			files[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(mount, files); err != nil {
			t.Fatal(err)
		}
		if got := strings.ReplaceAll(fmt.Sprint(layout(mount, v1, "vm")), mount, ""); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRemoveEndsWhatIsLeftInAGroup(t *testing.T) {
	jails := t.TempDir()
	group, cmd := New(jails, "vm"), exec.Command("sleep", "600")
	t.Cleanup(func() { _ = group.Remove() })
	if err := errors.Join(group.Create(), group.Limit(Limits{MemoryMiB: 64, CPUs: 1, Threads: 8})); err != nil || len(Existing(jails)) == 0 {
		t.Fatalf("made %q, and this host lacks %q: %v", Existing(jails), Lacking(), err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{}
	if err := group.Start(cmd); err != nil {
		t.Fatal(err)
	}
	for _, dir := range group {
		if got := words(dir.Path, "cgroup.procs"); len(got) != 1 || got[0] != fmt.Sprint(cmd.Process.Pid) {
			t.Errorf("%s holds %q, want only %d", filepath.Dir(dir.Path), got, cmd.Process.Pid)
		}
	}
	for range 2 {
		if err := group.Remove(); err != nil || len(Existing(jails)) > 0 {
			t.Fatalf("left %q: %v", Existing(jails), err)
		}
	}
	if err := cmd.Wait(); err == nil {
		t.Error("the process was not killed")
	}
}
