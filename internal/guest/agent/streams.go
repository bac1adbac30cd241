package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	readSize = 64 << 10
	// terminalBacklog is more than a terminal holds beyond what it admits to.
	terminalBacklog = 128 << 10
)

// streams is both ends of a command's standard input, output and error.
type streams struct {
	input   *os.File
	outputs map[api.Stream]*os.File
	theirs  []*os.File
}

// openStreams makes a terminal if it is given a size, and otherwise pipes.
func openStreams(size *guest.TerminalSize, owner account) (_ *streams, err error) {
	s := &streams{outputs: map[api.Stream]*os.File{}, theirs: make([]*os.File, 3)}
	if size != nil {
		err = s.openTerminal(*size)
	} else {
		err = s.openPipes()
	}
	for _, file := range s.theirs {
		if err == nil {
			// Opening /dev/stdout checks who owns what is behind it.
			err = file.Chown(int(owner.Uid), -1)
		}
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("open a command's streams: %w", err)
	}
	return s, nil
}

func (s *streams) openPipes() error {
	var errs [3]error
	s.theirs[0], s.input, errs[0] = os.Pipe()
	s.outputs[api.Stdout], s.theirs[1], errs[1] = os.Pipe()
	s.outputs[api.Stderr], s.theirs[2], errs[2] = os.Pipe()
	return errors.Join(errs[:]...)
}

// openTerminal keeps the master non-blocking, which deadlines need and the
// usual libraries undo.
func (s *streams) openTerminal(size guest.TerminalSize) error {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	s.outputs[api.Stdout] = master
	return control(master, func(fd int) error {
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		if err := errors.Join(err, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)); err != nil {
			return err
		}
		slave, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
		if err != nil {
			return err
		}
		s.theirs = []*os.File{slave, slave, slave}
		// Input has a descriptor of its own, so that it can be closed first.
		second, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		s.input = os.NewFile(uintptr(second), master.Name())
		return errors.Join(setSize(s.input, size), expectUTF8(fd))
	})
}

// expectUTF8 makes the backspace key erase a whole character.
func expectUTF8(terminal int) error {
	settings, err := unix.IoctlGetTermios(terminal, unix.TCGETS)
	if err != nil {
		return err
	}
	settings.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(terminal, unix.TCSETS, settings)
}

func setSize(terminal *os.File, size guest.TerminalSize) error {
	return control(terminal, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(closed, err)
}

// record copies the outputs to o. Call finish once the command has exited: it
// returns when all that the command wrote has been copied.
func (s *streams) record(o *output) (finish func()) {
	var pumps sync.WaitGroup
	for stream, file := range s.outputs {
		pumps.Add(1)
		go func() {
			defer file.Close()
			pump(file, func(data []byte) { o.write(stream, data) })
			pumps.Done()
			_, _ = io.Copy(io.Discard, file)
		}()
	}
	return func() {
		s.input.Close()
		for _, file := range s.outputs {
			_ = file.SetReadDeadline(time.Now()) // it is closed if it reached its end
		}
		pumps.Wait()
	}
}

// pump reads until the file's end or its deadline. A process that the command
// left in the background may hold the file for ever, so after the deadline it
// takes only what is already there.
func pump(file *os.File, record func([]byte)) {
	buffer := make([]byte, readSize)
	n, err := file.Read(buffer)
	for ; err == nil; n, err = file.Read(buffer) {
		record(buffer[:n])
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	_ = file.SetReadDeadline(time.Time{})
	_ = control(file, func(fd int) error {
		pending, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
		for left := pending + terminalBacklog; left > 0; left -= n {
			n, _ = unix.Read(fd, buffer)
			if n <= 0 {
				break
			}
			record(buffer[:n])
		}
		return nil
	})
}

func (s *streams) close() {
	closeAll(append(s.theirs, s.input, s.outputs[api.Stdout], s.outputs[api.Stderr]))
}

// closeAll accepts files that are nil, or closed already.
func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
