package sessiontest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
)

const payPause, chatterPause = 500 * time.Millisecond, 250 * time.Millisecond

// connect gives a handle its gateway, if the cluster has an Outside.
func (h *handle) connect(attach execution.Attach) error {
	if !h.runner.connected {
		return nil
	}
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	dns, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return errors.Join(err, tcp.Close())
	}
	port, err := attach(tcp, dns, nil)
	if err != nil {
		return errors.Join(err, tcp.Close(), dns.Close())
	}
	h.port, h.gateway = port, tcp.Addr().String()
	return nil
}

// send is the workload's part for one of outsideHosts. Each payment is the next count.
func (h *handle) send(to int) {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(1+to))}}
	web := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", h.gateway)
		},
	}}
	defer web.CloseIdleConnections()
	pays, wait := to == 0, chatterPause
	if pays {
		wait = payPause
	}
	for pause(h.ctx, wait) {
		var path string
		if h.running(func(vm *model) { path = fmt.Sprintf("/from/%s/%d", vm.sessionID, vm.count) }) != nil {
			continue
		}
		req, _ := http.NewRequestWithContext(h.ctx, http.MethodPost, "http://"+outsideHosts[to]+path, nil) // the URL is valid
		if pays {
			req.Header.Set("Idempotency-Key", path)
		}
		resp, err := web.Do(req)
		if err != nil {
			continue
		}
		resp.Body.Close()
		if pays && resp.StatusCode == http.StatusOK {
			_ = h.running(func(vm *model) { vm.count++ }) // or else it asks again
		}
	}
}

var errPaused = errors.New("the VM is paused")

// running calls do if the guest can run.
func (h *handle) running(do func(*model)) error {
	return h.alive(func(vm *model) error {
		if vm.Paused || vm.Fenced && !h.runner.Stalled.Load() {
			return errPaused
		}
		do(vm)
		return nil
	})
}

func (h *handle) Fence(ctx context.Context) {
	set := func(fenced bool) {
		_ = h.alive(func(vm *model) error { // it may have exited
			vm.Fenced = fenced
			return nil
		})
	}
	set(true)
	<-ctx.Done()
	set(false)
}

func (h *handle) Progress(context.Context) (p execution.Progress) {
	_ = h.alive(func(vm *model) error { // one that has exited cannot say
		p = execution.Progress{At: time.Now(), CPU: time.Duration(vm.count) * time.Second}
		return nil
	})
	return p
}

// noPort is the gateway of a guest that has no Outside.
type noPort struct{}

func (noPort) Open()                                          {}
func (noPort) Close()                                         {}
func (noPort) Settle(context.Context)                         {}
func (noPort) Freeze()                                        {}
func (noPort) Thaw()                                          {}
func (noPort) Marks(context.Context) (json.RawMessage, error) { return nil, nil }
func (noPort) LastActive() time.Time                          { return time.Time{} }
