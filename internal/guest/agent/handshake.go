package agent

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/once"
)

// handshake runs while the workload is frozen, so that no process ever sees
// the old clock, randomness or name. caller is hostd's end of this request.
func (s *server) handshake(h guest.Handshake, caller netip.AddrPort) error {
	now := unix.NsecToTimespec(h.Time.UnixNano())
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	if err := reseed(h.Entropy); err != nil {
		return fmt.Errorf("reseed the kernel's generator: %w", err)
	}
	if err := writeIdentity(h.Identity); err != nil {
		return fmt.Errorf("write the identity: %w", err)
	}
	if h.CACert != "" {
		if err := trust([]byte(h.CACert)); err != nil {
			return fmt.Errorf("trust the gateway's CA: %w", err)
		}
	}
	if err := once.KillInterrupted(); err != nil {
		return fmt.Errorf("end interrupted once commands: %w", err)
	}
	if err := resetConnections(caller); err != nil {
		return fmt.Errorf("reset outside connections: %w", err)
	}
	s.commands.forgetReaders()
	return s.workload.thaw(guest.Capture{})
}

// reseed takes effect at once, where VMGenID would only after a delay.
func reseed(entropy []byte) error {
	fd, err := unix.Open("/dev/urandom", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// struct rand_pool_info: the bits to credit, the length, the bytes.
	pool := binary.NativeEndian.AppendUint32(nil, uint32(8*len(entropy)))
	pool = append(binary.NativeEndian.AppendUint32(pool, uint32(len(entropy))), entropy...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool[0]))); errno != 0 {
		return errno
	}
	return unix.IoctlSetInt(fd, unix.RNDRESEEDCRNG, 0)
}
