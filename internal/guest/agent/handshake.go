package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/once"
)

// renewer holds all that a handshake works on. It is opened at boot, since in a
// guest that has just been restored, opening a file costs more than writing it.
type renewer struct {
	urandom, forwarding int
	identity            *identity
	runners             *once.Runners
	sockets             *sockets
}

func newRenewer() (*renewer, error) {
	var (
		r    renewer
		errs [5]error
	)
	r.urandom, errs[0] = keepOpen("/dev/urandom", unix.O_WRONLY)
	r.identity, errs[1] = mountIdentity()
	r.runners, errs[2] = once.OpenRunners()
	r.sockets, errs[3] = openSockets()
	r.forwarding, errs[4] = keepOpen(forwarding, unix.O_RDONLY)
	return &r, errors.Join(errs[:]...)
}

// keepOpen returns a descriptor that lasts as long as the agent.
func keepOpen(path string, flags int) (int, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// handshake runs while the workload is frozen, so that no process ever sees
// the old clock, randomness or name. caller is hostd's end of this call.
func (s *server) handshake(call guest.Message, caller netip.AddrPort) error {
	if err := s.renew(call); err != nil {
		return err
	}
	rehearsed := s.rehearsed.Swap(false)
	if !rehearsed {
		if err := s.endStale(caller); err != nil {
			return err
		}
	}
	return s.workload.thaw(guest.Capture{})
}

// renew sets the clock, the randomness and the identity.
func (s *server) renew(call guest.Message) error {
	h, err := guest.ParseHandshake(call)
	if err != nil {
		return err
	}
	r := s.renewer
	if err := setClock(h.Time); err != nil {
		return err
	}
	if err := r.reseed(h.Entropy); err != nil {
		return fmt.Errorf("reseed the kernel's generator: %w", err)
	}
	if err := r.identity.write(h); err != nil {
		return fmt.Errorf("write the identity: %w", err)
	}
	if len(h.CACert) > 0 {
		if err := trust("/", h.CACert); err != nil {
			return fmt.Errorf("trust the gateway's CA: %w", err)
		}
	}
	return nil
}

func setClock(to time.Time) error {
	now := unix.NsecToTimespec(to.UnixNano())
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	return nil
}

// endStale ends what the snapshot's source had under way with the outside.
func (s *server) endStale(caller netip.AddrPort) error {
	r := s.renewer
	if err := r.runners.KillInterrupted(); err != nil {
		return fmt.Errorf("end interrupted once commands: %w", err)
	}
	if err := r.resetOutside(caller); err != nil {
		return fmt.Errorf("reset outside connections: %w", err)
	}
	s.commands.forgetReaders()
	return nil
}

// reseed takes effect at once, where VMGenID would only after a delay.
func (r *renewer) reseed(entropy []byte) error {
	// struct rand_pool_info: the bits to credit, the length, the bytes.
	pool := binary.NativeEndian.AppendUint32(make([]byte, 0, 128), uint32(8*len(entropy)))
	pool = append(binary.NativeEndian.AppendUint32(pool, uint32(len(entropy))), entropy...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(r.urandom), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool[0]))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(r.urandom, unix.RNDRESEEDCRNG, 0)
}
