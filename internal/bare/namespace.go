package bare

import (
	"errors"
	"net"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// namespace is a thread in a network namespace that holds one tap.
type namespace struct{ work chan func() }

func newNamespace() (*namespace, error) {
	n := &namespace{work: make(chan func())}
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		for f := range n.work {
			f()
		}
	}()
	err := n.enter(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		tap := &netlink.Tuntap{
			LinkAttrs: netlink.LinkAttrs{Name: network.Tap},
			Mode:      netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
		}
		if err := netlink.LinkAdd(tap); err != nil {
			return err
		}
		network.SilenceTap()
		return errors.Join(
			netlink.LinkSetHardwareAddr(tap, network.GatewayMAC),
			netlink.AddrAdd(tap, &netlink.Addr{IPNet: &net.IPNet{IP: network.GatewayIP.AsSlice(), Mask: net.CIDRMask(30, 32)}}),
			netlink.LinkSetUp(tap),
			netlink.NeighSet(&netlink.Neigh{LinkIndex: tap.Index, State: netlink.NUD_PERMANENT, IP: network.GuestIP.AsSlice(), HardwareAddr: network.GuestMAC}))
	})
	if err != nil {
		n.close()
	}
	return n, err
}

func (n *namespace) enter(f func() error) error {
	result := make(chan error)
	n.work <- func() { result <- f() }
	return <-result
}

func (n *namespace) close() { close(n.work) }
