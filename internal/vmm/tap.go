package vmm

import (
	"fmt"
	"syscall"

	"github.com/vishvananda/netlink"
)

// giveTap lets a user attach to a tap of this thread's network namespace.
func giveTap(name string, uid int) error {
	// A child forked meanwhile would stay attached until its exec, and the VMM find the tap busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	// Adding a tap that exists changes its owner.
	err := netlink.LinkAdd(&netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: name}, Owner: uint32(uid), Group: uint32(uid),
		Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	})
	if err != nil {
		return fmt.Errorf("give %s to the VM's user: %w", name, err)
	}
	return nil
}
