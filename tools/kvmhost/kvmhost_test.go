//go:build long

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// kvmhost returns a command that runs script inside, from a new directory.
func kvmhost(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	bin := os.Getenv("CAIRN_TEST_BIN")
	if bin == "" {
		t.Fatal("CAIRN_TEST_BIN is not set: run `make test-long`")
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(bin, "kvmhost"), "-memory", "1024", "--", "sh", "-ec", script)
	cmd.Dir = t.TempDir()
	return cmd
}

func TestLongCommandHasKVMAndCannotChangeOurFiles(t *testing.T) {
	cmd := kvmhost(t, `
		test -c /dev/kvm -a -c /dev/fuse -a -c /dev/net/tun
		cat note
		echo "$CAIRN_NOTE,$OTHER"
		date +%s
		echo layered >note
		mkdir /run/direct
		busybox mount -t virtiofs host /run/direct
		test -f "/run/direct$PWD/note"
		echo direct 2>/dev/null >"/run/direct$PWD/note" || echo refused >&2
		sleep 1000 &
		exit 7`)
	note := filepath.Join(cmd.Dir, "note")
	if err := os.WriteFile(note, []byte("ours\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = append(os.Environ(), "CAIRN_NOTE=kept", "OTHER=dropped"), &stderr
	began := time.Now().Unix()
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 7 || stderr.String() != "refused\n" {
		t.Fatalf("got %v, and on standard error: %s", err, &stderr)
	}
	var clock int64
	if _, err := fmt.Sscanf(string(out), "ours\nkept,\n%d\n", &clock); err != nil || clock < began || clock > time.Now().Unix()+1 {
		t.Errorf("got the output %q from a command begun at %d", out, began)
	}
	if got, _ := os.ReadFile(note); string(got) != "ours\n" {
		t.Errorf("our file now holds %q", got)
	}
}

func TestLongNoProcessOutlivesIt(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		cmd := kvmhost(t, "echo running; sleep 1000")
		out, err := cmd.StdoutPipe()
		if err == nil {
			err = cmd.Start()
		}
		if err == nil {
			_, err = bufio.NewReader(out).ReadString('\n')
		}
		if err != nil {
			t.Fatal(err)
		}
		children := childrenOf(cmd.Process.Pid)
		if len(children) != 2 {
			t.Errorf("its children are %v, want QEMU and virtiofsd", children)
		}
		if err := cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		if cmd.Wait() == nil {
			t.Errorf("it succeeded after %v", signal)
		}
		deadline := time.Now().Add(time.Minute)
		for _, child := range children {
			for _, alive := parentOf(child); alive; _, alive = parentOf(child) {
				if time.Now().After(deadline) {
					t.Fatalf("%s is still running after %v", child, signal)
				}
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
}

// childrenOf returns the /proc directories of a process's children.
func childrenOf(pid int) (children []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		if parent, _ := parentOf(process); parent == strconv.Itoa(pid) {
			children = append(children, process)
		}
	}
	return children
}

func parentOf(process string) (parent string, alive bool) {
	stat, err := os.ReadFile(process + "/stat")
	if err != nil {
		return "", false
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	return fields[1], fields[0] != "Z"
}
