package network

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/vishvananda/netlink"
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

func createTap() error {
	tap := &netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: Tap},
		Mode:      netlink.TUNTAP_MODE_TAP,
		Flags:     netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	}
	// A child forked meanwhile would keep the tap busy until its exec.
	syscall.ForkLock.RLock()
	err := netlink.LinkAdd(tap)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return fmt.Errorf("create a tap device: %w", err)
	}
	if err := netlink.LinkSetHardwareAddr(tap, GatewayMAC); err != nil {
		return fmt.Errorf("set the tap's address: %w", err)
	}
	SilenceTap()
	return configureLink(Tap, GatewayIP, GuestIP, GuestMAC)
}

// SilenceTap turns off IPv6 on the tap of this thread's namespace. The link carries none, and
// the host's announcements would interrupt a guest just as it is restored.
func SilenceTap() {
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/"+Tap+"/disable_ipv6", []byte("1"), 0) // a kernel may have no IPv6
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
