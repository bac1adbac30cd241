package agent

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// forwarding is on if other network namespaces can reach the link.
const forwarding = "/proc/sys/net/ipv4/conf/eth0/forwarding"

// containers is the guest's network namespaces, apart from the agent's.
type containers struct {
	sockets []*sockets
	// addresses are theirs and the agent's.
	addresses map[netip.Addr]bool
}

// findContainers costs a guest that forwards nothing one read of the file forwarding.
func findContainers(forwardingFile int) (found containers, err error) {
	var on [1]byte
	if _, err := unix.Pread(forwardingFile, on[:], 0); err == nil && on[0] == '0' {
		return found, nil
	}
	found.addresses = map[netip.Addr]bool{}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const ownNamespace = "/proc/thread-self/ns/net"
	own, err := keepOpen(ownNamespace, unix.O_RDONLY)
	if err != nil {
		return found, err
	}
	defer unix.Close(own)
	defer func() { err = errors.Join(err, unix.Setns(own, unix.CLONE_NEWNET)) }()

	paths, _ := filepath.Glob("/proc/[0-9]*/ns/net") // the pattern is sound
	seen := map[uint64]bool{}
	for _, path := range append([]string{ownNamespace}, paths...) {
		var namespace unix.Stat_t
		if unix.Stat(path, &namespace) != nil || seen[namespace.Ino] {
			continue // a process that has ended has none
		}
		if err := found.add(path, path != ownNamespace); errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return found, fmt.Errorf("%s: %w", path, err)
		}
		seen[namespace.Ino] = true
	}
	return found, nil
}

// add leaves the thread in the namespace at path.
func (c *containers) add(path string, foreign bool) error {
	namespace, err := keepOpen(path, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer unix.Close(namespace)
	if err := unix.Setns(namespace, unix.CLONE_NEWNET); err != nil {
		return err
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			c.addresses[prefix.Addr()] = true
		}
	}
	if !foreign {
		return nil
	}
	s, err := openSockets()
	if err == nil {
		c.sockets = append(c.sockets, s)
	}
	return err
}

func (c *containers) close() {
	for _, s := range c.sockets {
		unix.Close(s.fd)
	}
}
