package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// Namespace is a handle on one execution's network. It is safe for concurrent
// use, and fails once closed.
type Namespace struct{ file *os.File }

// New makes a sealed namespace.
func New() (*Namespace, error) {
	var n Namespace
	unshare := func() error { return unix.Unshare(unix.CLONE_NEWNET) }
	err := onThread(unshare, func() (err error) {
		if err := createTap(); err != nil {
			return err
		}
		if err := redirect(); err != nil {
			return err
		}
		n.file, err = os.Open(threadNamespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("create a network namespace: %w", err)
	}
	return &n, nil
}

// Of returns the namespace of a running VMM.
func Of(pid int) (*Namespace, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	if err != nil {
		return nil, err
	}
	return &Namespace{file: file}, nil
}

// Enter calls f inside the namespace. Sockets that f opens and processes that
// it starts stay there; goroutines that it starts do not.
func (n *Namespace) Enter(f func() error) error {
	return onThread(func() error { return setns(n.file) }, f)
}

// Listen opens the sockets that receive the guest's connections and DNS queries.
func (n *Namespace) Listen() (tcp net.Listener, dns net.PacketConn, err error) {
	err = n.Enter(func() (err error) {
		if tcp, err = net.Listen("tcp4", netip.AddrPortFrom(GatewayIP, gatewayPort).String()); err != nil {
			return err
		}
		if dns, err = net.ListenPacket("udp4", netip.AddrPortFrom(GatewayIP, dnsPort).String()); err != nil {
			tcp.Close()
		}
		return err
	})
	return tcp, dns, err
}

// Dial connects to a port of the guest.
func (n *Namespace) Dial(ctx context.Context, port uint16) (conn net.Conn, err error) {
	err = n.Enter(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp4", netip.AddrPortFrom(GuestIP, port).String())
		return err
	})
	return conn, err
}

// Close lets go of the namespace.
func (n *Namespace) Close() error { return n.file.Close() }

// Destroy is Close for a namespace whose guest is gone. A closed socket keeps
// its namespace for as long as it resends its goodbye, so this cuts that short.
func (n *Namespace) Destroy() error {
	err := n.Enter(func() error { return os.WriteFile("/proc/sys/net/ipv4/tcp_orphan_retries", []byte("1"), 0) })
	return errors.Join(err, n.Close())
}

func setns(namespace *os.File) error {
	raw, err := namespace.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = unix.Setns(int(fd), unix.CLONE_NEWNET) }); closed != nil {
		return closed
	}
	return err
}

// onThread runs move and then f on one thread, and moves the thread back.
func onThread(move, f func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			result <- err
			return
		}
		defer home.Close()
		err = move()
		if err == nil {
			err = f()
		}
		// A thread that cannot go home stays locked, and ends with this goroutine.
		if setns(home) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}
