package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

const handshakeTimeout = 15 * time.Second

// Dial connects to host under a rule, which may send it elsewhere.
func (h *Host) Dial(ctx context.Context, rule *policy.Rule, host string, port uint16) (net.Conn, error) {
	target := upstream.Target{Host: host, Port: port, PublicOnly: rule.Host == "*"}
	if rule.ConnectTo != "" {
		target = upstream.Target{}
		target.Host, target.Port = SplitAddress(rule.ConnectTo)
	}
	return h.Dialer.Connect(ctx, target)
}

// WritePool returns the connections that a rule's writes have left open. Reads have their own.
func (t *Grant) WritePool(rule *policy.Rule) *upstream.Pool {
	type writesOf struct{ rule *policy.Rule }
	pool, ok := t.Pools.Load(writesOf{rule})
	if !ok {
		pool, _ = t.Pools.LoadOrStore(writesOf{rule}, new(upstream.Pool))
	}
	return pool.(*upstream.Pool)
}

// SplitAddress takes apart a host:port from a validated rule, or one that a Transport has made.
func SplitAddress(address string) (host string, port uint16) {
	host, portText, _ := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(portText, 10, 16)
	return host, uint16(number)
}

// Handshake starts TLS with upstream, and closes conn if it fails.
func Handshake(ctx context.Context, conn net.Conn, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	client := tls.Client(conn, config)
	if err := client.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return client, nil
}

// Unreachable explains a failure to connect, without the host's own addresses.
func Unreachable(host string, err error) *api.Refusal {
	if errors.Is(err, upstream.ErrPrivate) {
		return Refuse(api.RefusedPrivate, "%s leads to a private address, so this request was not sent: an operator must name the host in the policy, and allow the range with hostd's --allow-private-egress.", host)
	}
	return Refuse(api.RefusedUnreachable, "%s could not be reached (%s), so this request was not sent: try it again.", host, Cause(err))
}

// Cause says in a few words why a connection failed.
func Cause(err error) string {
	if lookUp, ok := errors.AsType[*net.DNSError](err); ok {
		return lookUp.Err
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return Clip(certificate.Err.Error(), 200)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return Clip(err.Error(), 200)
}
