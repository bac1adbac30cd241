package main

import (
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// start runs cmd so that it dies with this process, however that ends. If there
// is a prepare, it first runs on the thread that cmd inherits from and that
// nothing else uses. stop kills cmd and waits for it.
func start(cmd *exec.Cmd, prepare func() error) (stop func(), err error) {
	// In its own group it is spared the terminal's signals, which we act on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		// The death signal is sent when this thread ends, so keep it until cmd has.
		runtime.LockOSThread()
		var err error
		if prepare != nil {
			err = prepare()
		}
		if err == nil {
			err = cmd.Start()
		}
		started <- err
		if err == nil {
			_ = cmd.Wait() // its output explains an early end
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Kill() // fails only if it has ended
		<-ended
	}, nil
}

// tail keeps the last few kilobytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-8<<10):]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
