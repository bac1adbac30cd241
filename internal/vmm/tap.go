package vmm

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/vishvananda/netlink"
)

// giveTap lets the VMM's user attach to its tap. The thread must be in that network namespace.
func (j *Jail) giveTap() error {
	name, uid := j.Network.Tap, j.UID
	// A child forked meanwhile would stay attached until its exec, and the VMM find the tap busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	// Adding a tap that exists changes its owner.
	err := netlink.LinkAdd(&netlink.Tuntap{
		LinkAttrs: netlink.LinkAttrs{Name: name}, Owner: uint32(uid), Group: uint32(uid),
		Mode: netlink.TUNTAP_MODE_TAP, Flags: netlink.TUNTAP_NO_PI | netlink.TUNTAP_VNET_HDR,
	})
	// The library keeps only the text of the kernel's error.
	if err != nil && strings.Contains(err.Error(), "TUNSETOWNER") {
		err = j.noSuchUser(err)
	}
	if err != nil {
		return fmt.Errorf("give %s to the VM's user: %w", name, err)
	}
	return nil
}
