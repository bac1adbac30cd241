//go:build long

package continuation

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// dockerRun gives a container the gateway's CA and `once`, as the guide says to.
const dockerRun = `docker run -v /etc/ssl/certs/ca-certificates.crt:/etc/ssl/certs/ca-certificates.crt:ro \
	-v /usr/local/bin/cairn-guest:/bin/cairn-guest:ro -v /run/cairn/once:/run/cairn/once -v /tmp:/tmp `

// dockerd would start containerd itself, but waits only 15 s, which emulation can outlast.
const startDocker = `containerd & until test -S /run/containerd/containerd.sock; do sleep 1; done
	exec dockerd --containerd /run/containerd/containerd.sock`

const pingDocker = "test -S /run/docker.sock && curl -fsS --unix-socket /run/docker.sock http://docker/_ping"

func inContainer(script string) string { return "docker exec payer " + script }

func TestLongAContainerPaysOnceAndRunsOnInAFork(t *testing.T) {
	w := worldOn(t, testhost.Shared(t), payHost)
	s := w.sessionOf(w.h.Template(t, "docker", api.TemplateSpec{
		ImageArchiveSHA256: w.upload(testhost.DebianWithDocker(t)), MemoryMiB: 768, DiskMiB: 2048,
		Files: map[string]api.File{"/payer/bin/agent": {SHA256: w.upload(testhost.Bin("test-agent")), Mode: "0755"}},
		Setup: []string{"cp /bin/busybox /payer/bin/sh"},
		Start: []string{"sh", "-c", startDocker},
		Ready: &api.Ready{Command: []string{"sh", "-c", pingDocker}, Timeout: "20m"},
	}))
	w.h.Sh(t, s, "modprobe br-netfilter && tar -C /payer -c . | docker import - payer")
	w.h.Sh(t, s, dockerRun+`-d --name payer payer sh -c "agent post `+charges+` first > /tmp/paid; exec sleep 9999"`)
	w.expect(s, "until test -s /tmp/paid; do sleep 0.2; done; cat /tmp/paid", sent(1))
	w.expect(s, inContainer("agent post https://elsewhere.example.com/ first"), denied)
	// It is frozen and counted with the workload, whose cgroup this is to the agent.
	w.mentions(w.h.Sh(t, s, "nsenter -t 1 -m ls /sys/fs/cgroup/workload/docker"), "cgroup.procs")

	// The checkpoint catches a payment with no answer yet, and a `once` halfway.
	release := w.stall()
	paying := w.start(s, inContainer(payAndRetry()))
	w.await(2)
	once := w.start(s, inContainer(`cairn-guest once mail -- sh -c 'touch /tmp/begun; until test -e /tmp/go; do sleep 1; done; echo mailed'`))
	w.h.Sh(t, s, "until test -e /tmp/begun; do sleep 0.2; done")
	const started = "docker inspect -f '{{.State.Running}} {{.State.Pid}} {{.State.StartedAt}}' payer"
	container, c := w.h.Sh(t, s, started), w.checkpoint(s)
	release()
	w.expectEnd(s, paying, sent(2))
	w.h.Sh(t, s, "touch /tmp/go")
	w.expectEnd(s, once, "mailed")

	fork := w.fork(c, api.LedgerShared)
	w.expect(fork, started, container)
	w.expectEnd(fork, paying, reset, replayed(2))
	w.expectEnd(fork, once, "mailed") // from the ledger, as the fork has no /tmp/go
	w.had(2)

	// After a boot from the disk, the old pid files name other processes.
	w.h.Sh(t, fork, "echo 1 > /run/docker.pid; sync")
	w.h.Crash(t, fork)
	w.h.Desire(t, fork, api.DesiredActive)
	// Each stage gets a wait of its own, as all together can outlast one.
	for _, stage := range []string{"test -S /run/containerd/containerd.sock", "test -e /run/docker.pid", "grep -q ^overlay /proc/modules", "test -e /sys/class/net/docker0", pingDocker} {
		w.h.Sh(t, fork, "until "+stage+"; do sleep 1; done")
	}
	w.expect(fork, dockerRun+"--rm payer agent post "+charges+" first", replayed(1))
	w.had(2)
}
