package network

import (
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// ConfigureGuest is run inside a guest, and sets up its end of the link.
func ConfigureGuest(device string) error {
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
		return fmt.Errorf("bring up lo: %w", err)
	}
	if err := configureLink(device, GuestIP, GatewayIP, GatewayMAC); err != nil {
		return err
	}
	if err := netlink.RouteAdd(&netlink.Route{Gw: GatewayIP.AsSlice()}); err != nil {
		return fmt.Errorf("add the default route: %w", err)
	}
	return nil
}

// persistTap makes a tap with no owner, which netlink cannot. An unprivileged
// VMM may then attach to it, and no other is in the namespace.
func persistTap() error {
	request, err := unix.NewIfreq(Tap)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	// A child forked meanwhile would stay attached until its exec, and the VMM find the tap busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	tun, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open /dev/net/tun: %w", err)
	}
	defer unix.Close(tun)
	if err := unix.IoctlIfreq(tun, unix.TUNSETIFF, request); err != nil {
		return err
	}
	return unix.IoctlSetInt(tun, unix.TUNSETPERSIST, 1)
}

func createTap() error {
	if err := persistTap(); err != nil {
		return fmt.Errorf("create a tap device: %w", err)
	}
	tap := &netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: Tap}}
	if err := netlink.LinkSetHardwareAddr(tap, GatewayMAC); err != nil {
		return fmt.Errorf("set the tap's address: %w", err)
	}
	return configureLink(Tap, GatewayIP, GuestIP, GuestMAC)
}

// configureLink fixes the peer's address too, which saves each restore an ARP exchange.
func configureLink(device string, own, peer netip.Addr, peerMAC net.HardwareAddr) error {
	link, err := netlink.LinkByName(device)
	if err == nil {
		err = netlink.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: own.AsSlice(), Mask: net.CIDRMask(prefixBits, 32)}})
	}
	if err == nil {
		err = netlink.LinkSetUp(link)
	}
	if err == nil {
		err = netlink.NeighSet(&netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: peer.AsSlice(), HardwareAddr: peerMAC})
	}
	if err != nil {
		return fmt.Errorf("configure %s: %w", device, err)
	}
	return nil
}
