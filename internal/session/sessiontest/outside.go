package sessiontest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
)

// The hosts that a guest sends to: through the ledger, past it, and in a tunnel that stays open.
var outsideHosts = []string{"pay.test", "note.test", "stream.test"}

var sessionMark = regexp.MustCompile(`/from/(ses_[a-z0-9]+)/`)

// Outside is the world that guests reach through their real gateways, and the history of what left them.
type Outside struct {
	// PolicyID lets a session's guest send.
	PolicyID string

	mu sync.Mutex
	// attached is each host's latest execution of each session.
	attached map[[2]string]string
	starts   []Start
	// senders has each session's executions, with an entry for each time that another one sent.
	senders map[string][]string
	sends   map[string]int // by execution
	// charges has the upstream keys that each payment came with. The service acts once for each key.
	charges map[string]map[string]bool
}

// Start is an execution's beginning.
type Start struct {
	SessionID    string
	Epoch, Count int64
}

// OpenOutside makes guests pay, and chatter, without a break. Call it before any host starts.
func (c *Cluster) OpenOutside() *Outside {
	o := &Outside{attached: map[[2]string]string{}, senders: map[string][]string{}, sends: map[string]int{}, charges: map[string]map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(o.serve))
	c.t.Cleanup(server.Close)
	to := server.Listener.Addr().String()
	rules := &catalog.Policy{Meta: c.Catalog.Policies.NewMeta(Project, api.Naming{})}
	rules.Egress = catalog.RulesOf(map[string]api.EgressRule{
		"pay":    {Host: outsideHosts[0], ConnectTo: to, UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Upstream-Key", Window: "1h"}},
		"note":   {Host: outsideHosts[1], ConnectTo: to, Mode: api.ModeUnrecorded},
		"stream": {Host: outsideHosts[2], ConnectTo: to, Mode: api.ModeTunnel, Ports: []int{80}},
	})
	if _, err := c.Catalog.Policies.Create(c.t.Context(), rules, catalog.Request{}); err != nil {
		c.t.Fatal(err)
	}
	o.PolicyID, c.outside = rules.ID, o
	return o
}

func (o *Outside) serve(_ http.ResponseWriter, r *http.Request) {
	if r.Host != outsideHosts[0] {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.charges[r.URL.Path] == nil {
		o.charges[r.URL.Path] = map[string]bool{}
	}
	// With no key, each request is a charge of its own.
	o.charges[r.URL.Path][cmp.Or(r.Header.Get("Upstream-Key"), api.NewID("chg"))] = true
}

// attach stands in for Gateway.Attach. A guest says where a connection is going by the address that it comes from.
func (o *Outside) attach(hostID string, g *gateway.Gateway) func(context.Context, gateway.Attachment) (*gateway.Port, error) {
	return func(ctx context.Context, a gateway.Attachment) (*gateway.Port, error) {
		o.mu.Lock()
		o.attached[[2]string{hostID, a.Session.ID}] = a.Session.ExecutionID
		o.starts = append(o.starts, Start{a.Session.ID, a.Session.Epoch, CountOf(a.Session.Snapshot)})
		o.mu.Unlock()
		a.Resets = noResets{}
		a.Destination = func(conn net.Conn) (netip.AddrPort, error) {
			name := outsideHosts[conn.RemoteAddr().(*net.TCPAddr).IP.To4()[3]-1]
			return netip.AddrPortFrom(guestdns.Address(name), 80), nil
		}
		return g.Attach(ctx, a)
	}
}

type noResets struct{}

func (noResets) WatchResets() error                        { return nil }
func (noResets) LastResets() (map[uint16]time.Time, error) { return nil, nil }

// dial records each request as it leaves a host. The server could read two in another order.
func (o *Outside) dial(hostID string) func(context.Context, netip.AddrPort) (net.Conn, error) {
	return func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.String())
		if err != nil {
			return nil, err
		}
		return tapped{conn, o, hostID}, nil
	}
}

type tapped struct {
	net.Conn
	outside *Outside
	hostID  string
}

func (c tapped) Write(p []byte) (int, error) {
	if mark := sessionMark.FindSubmatch(p); mark != nil {
		o, id := c.outside, string(mark[1])
		o.mu.Lock()
		sender := o.attached[[2]string{c.hostID, id}]
		o.senders[id] = slices.Compact(append(o.senders[id], sender))
		o.sends[sender]++
		o.mu.Unlock()
	}
	return c.Conn.Write(p)
}

// Sends returns how many requests an execution has sent.
func (o *Outside) Sends(executionID string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sends[executionID]
}

// Starts returns every execution that was given a gateway.
func (o *Outside) Starts() []Start {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.starts)
}

// Audit fails if an execution sent after its successor had, or a payment was made twice.
func (o *Outside) Audit() (payments int, failures error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id, senders := range o.senders {
		for i, sender := range senders {
			if slices.Contains(senders[:i], sender) {
				failures = errors.Join(failures, fmt.Errorf("two executions of %s sent: %s did after %s", id, sender, senders[i-1]))
				break
			}
		}
	}
	for payment, keys := range o.charges {
		if len(keys) > 1 {
			failures = errors.Join(failures, fmt.Errorf("%s was paid %d times", payment, len(keys)))
		}
	}
	return len(o.charges), failures
}
