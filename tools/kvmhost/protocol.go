package main

import (
	"encoding/gob"
	"os"
	"strings"
	"sync"
	"time"
)

// The two sides talk in gob over one virtio serial port. Init sends an event to
// say that it is ready, gets a job, and sends events until one says Exited.

// job is the command to run.
type job struct {
	Args, Env []string
	Dir       string
	Now       time.Time
}

// event is a report from inside.
type event struct {
	Stdout, Stderr []byte
	Exited         bool
	Code           int
}

// scratch is the command's TMPDIR. It is short, because sockets are made in it.
const scratch = "/scratch"

func newJob(args []string) (job, error) {
	dir, err := os.Getwd()
	j := job{Args: args, Dir: dir, Env: []string{"TMPDIR=" + scratch, "HOME=" + scratch + "/home"}}
	// Emulated, Go's own vector code is slower than its plain code. BLAKE3's stays on: it is
	// twice as fast as its plain code on some processors, and half as fast on others.
	j.Env = append(j.Env, "GODEBUG=cpu.avx2=off,cpu.aes=off")
	for _, variable := range os.Environ() {
		for _, prefix := range []string{"PATH=", "CAIRN_", "TF_", "CHECKPOINT_"} {
			if strings.HasPrefix(variable, prefix) {
				j.Env = append(j.Env, variable)
			}
		}
	}
	return j, err
}

// sender sends events from any number of goroutines.
type sender struct {
	mu      sync.Mutex
	encoder *gob.Encoder
}

func (s *sender) send(e event) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.encoder.Encode(e)
}

// stream is a writer that sends each write as an event.
type stream struct {
	to     *sender
	stderr bool
}

func (s stream) Write(p []byte) (int, error) {
	if s.stderr {
		return len(p), s.to.send(event{Stderr: p})
	}
	return len(p), s.to.send(event{Stdout: p})
}
