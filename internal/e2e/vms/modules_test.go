package vms

import (
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestKernelModulesLoadOnDemand(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	equal(t, "loaded before they are used", h.Sh(t, s, "grep -cE '^(overlay|veth|bridge|tun|loop) ' /proc/modules; true"), "0")
	equal(t, "an overlay", h.Sh(t, s, `set -e; cd /tmp; mkdir lower upper work; echo below > lower/file
		mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay /mnt; cat /mnt/file`), "below")

	// These are read from the snapshot, for the first time.
	fork := h.Fork(t, h.Checkpoint(t, s))
	equal(t, "the overlay in a fork", h.Sh(t, fork, "cat /mnt/file"), "below")
	for what, script := range map[string]string{
		"a link, with what it needs": "ip link add br0 type bridge",
		"a device, by opening it":    ": < /dev/net/tun",
		"the image's modprobe":       "modprobe dummy && grep -q ^dummy /proc/modules",
		"the agent's modprobe":       "cairn-guest modprobe loop max_loop=3 && grep -qx 3 /sys/module/loop/parameters/max_loop",
		"one that is built in":       "cairn-guest modprobe ext4",
	} {
		if out, code := h.Try(t, fork, script); code != 0 {
			t.Errorf("%s: exit code %d: %s", what, code, out)
		}
	}
	contains(t, h.Sh(t, fork, "! cairn-guest modprobe absent"), `no module "absent"`)
}

func TestModulesTakeNoneOfTheDisksSize(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	equal(t, "the root's MiB", h.Sh(t, s, "echo $(($(blockdev --getsize64 /dev/vda1) >> 20))"), fmt.Sprint(api.DefaultDiskMiB))
	equal(t, "the checkpoint's", h.Checkpoint(t, s).DiskMiB, api.DefaultDiskMiB)
}

func TestForkKeepsConnectionsBetweenNetworkNamespaces(t *testing.T) {
	h, s := session(t)
	h.Sh(t, s, `set -e; cd /dev/shm; mkfifo say
		unshare -n sleep 9999 & inner=$!
		until [ $(readlink /proc/$inner/ns/net) != $(readlink /proc/$$/ns/net) ]; do usleep 10000; done
		ip link add type veth; ip link set veth1 netns $inner
		ip addr add 10.0.0.1/24 dev veth0; ip link set veth0 up
		nsenter -t $inner -n sh -c 'ip addr add 10.0.0.2/24 dev veth1; ip link set veth1 up; ip route add default via 10.0.0.1'
		echo 1 > /proc/sys/net/ipv4/ip_forward
		sleep 9999 | nc -l -p 9000 > heard &
		until netstat -ltn | grep -q :9000; do usleep 10000; done
		nsenter -t $inner -n nc 169.254.77.2 9000 0<> say &
		echo before > say
		until grep -q before heard; do usleep 10000; done`)
	h.Sh(t, h.Fork(t, h.Checkpoint(t, s)), `cd /dev/shm; echo after > say; until grep -q after heard; do usleep 10000; done`)
}

func TestBootFromTheDiskHasModulesAndNoStalePIDFiles(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	// The zeros stand for the modules of a kernel that the host no longer has.
	h.Sh(t, s, "mkdir /run/app; touch /run/app/app.pid /run/app/settings; dd if=/dev/zero of=/dev/vda2 bs=4k count=4 conv=fsync; sync")
	h.Crash(t, s)
	h.Desire(t, s, api.DesiredActive)
	equal(t, "what is left in /run", h.Sh(t, s, "ip link add type veth && ls /run/app"), "settings")
}

func TestProcessThatWaitsForFUSEDoesNotStopACapture(t *testing.T) {
	h := testhost.Shared(t)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	// Nothing serves this file system, just as if its daemon had been frozen first.
	h.Sh(t, s, `set -e; exec 3<>/dev/fuse
		mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 silent /mnt
		ls /mnt >/dev/null 2>&1 & echo $! >/dev/shm/waiting
		until grep -q 'State:.D' /proc/$!/status; do usleep 10000; done`)
	fork := h.Fork(t, h.Checkpoint(t, s))
	equal(t, "the process in a fork", h.Sh(t, fork, "cat /proc/$(cat /dev/shm/waiting)/comm"), h.Sh(t, s, "cat /proc/$(cat /dev/shm/waiting)/comm"))
}
