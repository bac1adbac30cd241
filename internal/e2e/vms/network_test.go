package vms

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

func TestCheckpointKeepsTheSourcesConnectionsAndResetsAForks(t *testing.T) {
	finish := make(chan struct{})
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		select {
		case <-finish:
			fmt.Fprintln(w, "second")
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(upstream.Close)
	h, template := workload(t)
	source := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"feed": {Host: "feed.test", ConnectTo: upstream.Listener.Addr().String()},
	})})
	h.Sh(t, source, `cd /dev/shm; mkfifo say
		(workload get http://feed.test/ > v4 2>&1; echo "exit $?" >> v4) &
		(workload read feed.test:80 > v6 2>&1; echo "exit $?" >> v6) &
		sleep 9999 | nc -l -p 9000 > loopback &
		until netstat -ltn | grep -q :9000; do usleep 10000; done
		nc 127.0.0.1 9000 0<> say &
		echo before > say
		until grep -qs first v4 && grep -qs first v6 && grep -q before loopback; do usleep 10000; done`)
	c := h.Checkpoint(t, source)
	const ended = `cd /dev/shm; until grep -q exit v4 && grep -q exit v6; do usleep 10000; done; `

	// These readers send nothing, and upstream is silent: only a reset ends them.
	fork := h.Fork(t, c)
	for _, file := range []string{"v4", "v6"} {
		contains(t, h.Sh(t, fork, ended+"cat "+file), "first", "connection abort", "exit 1")
	}
	h.Sh(t, fork, `cd /dev/shm; echo after > say; until grep -q after loopback; do usleep 10000; done`)

	close(finish)
	for _, file := range []string{"v4", "v6"} {
		contains(t, h.Sh(t, source, ended+"cat "+file), "first", "second", "exit 0")
	}
	contains(t, h.Sh(t, fork, "workload get http://feed.test/"), "second")
}

func TestGuestWithNoPolicyReachesNothing(t *testing.T) {
	var reached atomic.Int64
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	upstream.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			reached.Add(1)
		}
	}
	upstream.Start()
	defer upstream.Close()
	address := upstream.Listener.Addr().(*net.TCPAddr)
	h, s := session(t)

	const site = "workload get http://site.test/"
	for _, script := range []string{
		site,
		"workload get https://site.test/",
		fmt.Sprintf("workload get http://%s:%d/", network.GatewayIP, address.Port),
		fmt.Sprintf("wget -O- --header 'Host: %s' http://%s:%d/", address, network.GatewayIP, address.Port),
		fmt.Sprintf("wget -O- --header 'Host: localhost' http://site.test:%d/", address.Port),
	} {
		if out, code := h.Try(t, s, script); code == 0 || strings.Contains(out, "reached") {
			t.Errorf("%s: exit code %d: %s", script, code, out)
		}
	}
	equal(t, "connections upstream", reached.Load(), 0)
	vmms := h.VMMs()
	if len(vmms) != 1 {
		t.Fatalf("found the VMMs %v", vmms)
	}
	namespace := testhost.Must(network.Of(vmms[0]))(t)
	defer namespace.Close()
	if err := namespace.Enter(func() error {
		devices, err := net.Interfaces()
		for _, device := range devices {
			if device.Flags&net.FlagUp != 0 && device.Name != network.Tap {
				t.Errorf("the VM's namespace has the uplink %s", device.Name)
			}
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}

	// The same request works once a policy allows it, so it was a fair test.
	policy := h.Policy(t, map[string]api.EgressRule{"site": {Host: "site.test", ConnectTo: address.String()}})
	testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{PolicyID: policy}))(t)
	testhost.Eventually(t, "the policy applies", func() bool {
		out, _ := h.Try(t, s, site)
		return out == "reached"
	})
}

func TestAgentRefusesTheGuestsOwnProcesses(t *testing.T) {
	h, s := session(t)
	if out, code := h.Try(t, s, fmt.Sprintf("workload get http://%s:%d/v1/commands", network.GuestIP, guest.Port)); code == 0 {
		t.Errorf("the agent answered a process in the guest: %s", out)
	}
	h.Sh(t, s, "kill -TERM 1; kill -INT 1; kill -HUP 1")
	equal(t, "the agent, after signals", h.Sh(t, s, "echo alive"), "alive")
}

func TestPaymentHappensOnceAcrossARestoreAndForks(t *testing.T) {
	var charges atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "charge ", charges.Add(1)) }))
	defer upstream.Close()
	h, template := workload(t)
	s := h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: h.Policy(t, map[string]api.EgressRule{
		"pay": {Host: "pay.test", ConnectTo: upstream.Listener.Addr().String()},
	})})
	const pay = "wget -qO- --post-data invoice=7 http://pay.test/charges"
	c := h.Checkpoint(t, s)
	equal(t, "the first payment", h.Sh(t, s, pay), "charge 1")

	equal(t, "actions not undone", h.Restore(t, s, c).ActionsNotUndoneCount, 1)
	equal(t, "after a restore", h.Sh(t, s, pay), "charge 1")
	equal(t, "in a fork", h.Sh(t, h.Fork(t, c), pay), "charge 1")
	equal(t, "charges upstream", charges.Load(), 1)
	equal(t, "a deliberate repeat", h.Sh(t, s, pay), "charge 2")
}
