package gateway

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const refreshTimeout = 10 * time.Second

// grant is what an execution may do, as read from etcd at one time. Reads go on
// under the last one while etcd is down.
type grant struct {
	// stale is true when the execution has been replaced.
	stale   bool
	policy  *policy.Policy
	permit  ledger.Permit
	secrets map[string]secret
	// names has the address of each host that a rule names in full.
	names map[netip.Addr]string
	// standIn is set under a drill's policy.
	standIn StandIn

	transports  sync.Map // *policy.Rule → *http.Transport
	tlsSessions sync.Map // *policy.Rule → tls.ClientSessionCache
}

type secret struct {
	name, value string
	expires     time.Time
}

// refresh reads the session's grant again, and ends what it no longer allows.
func (p *Port) refresh(ctx context.Context) (*grant, error) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	if err := p.refreshing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.refreshing.Release(1)
	before := p.grant.Load()
	next, err := p.readGrant(ctx, before)
	if err != nil || next == before {
		return next, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.grant.Store(next)
	for u := range p.uses {
		if !u.allowed(next) {
			u.cut()
		}
	}
	if before != nil {
		before.closeIdle()
	}
	return next, nil
}

func (p *Port) readGrant(ctx context.Context, before *grant) (*grant, error) {
	c := p.g.cfg.Catalog
	s, err := p.latestSession(ctx)
	if api.HasCode(err, api.CodeNotFound) || err == nil && (s.Epoch != p.session.Epoch || !s.DeletedAt.IsZero()) {
		return &grant{stale: true, policy: &policy.Policy{}}, nil
	}
	if err != nil {
		return nil, err
	}
	if before != nil && !before.stale && before.permit.PolicyID == s.PolicyID {
		var same []clientv3.Cmp
		for key, revision := range before.permit.Revisions {
			same = append(same, clientv3.Compare(clientv3.ModRevision(key), "=", revision))
		}
		resp, err := c.Etcd.Txn(ctx).If(same...).Commit()
		if err != nil {
			return nil, api.Errorf(api.CodeUnavailable, "etcd: %v", err)
		}
		if resp.Succeeded {
			return before, nil
		}
	}
	return p.g.readPolicy(ctx, s.Project, s.PolicyID)
}

func (g *Gateway) readPolicy(ctx context.Context, project, policyID string) (*grant, error) {
	t := &grant{
		policy: &policy.Policy{}, permit: ledger.Permit{PolicyID: policyID, Revisions: map[string]int64{}},
		secrets: map[string]secret{}, names: map[netip.Addr]string{},
	}
	if policyID == "" {
		return t, nil
	}
	record, err := g.cfg.Catalog.Policies.Get(ctx, project, policyID)
	if err != nil {
		return nil, err
	}
	t.permit.Revisions[g.cfg.Catalog.Policies.Key(project, policyID)] = record.ModRevision
	t.standIn = g.standInFor(policyID)
	if record.ForDrill && t.standIn == nil {
		return t, nil
	}
	compiled, err := policy.Compile(record.Egress)
	if err != nil {
		g.cfg.Log.Error("gateway: a policy cannot be applied, so it allows nothing", "policy", record.Name, "error", err)
		return t, nil
	}
	t.policy = compiled
	for _, rule := range compiled.Rules {
		if !strings.HasPrefix(rule.Host, "*") {
			t.names[guestdns.Address(rule.Host)] = rule.Host
		}
		if rule.Credential != nil {
			if err := g.readSecret(ctx, t, project, rule.Credential.SecretID); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}

// readSecret leaves the value empty if it cannot be opened: that spoils only
// the rules that use it.
func (g *Gateway) readSecret(ctx context.Context, t *grant, project, id string) error {
	if _, read := t.secrets[id]; read {
		return nil
	}
	record, err := g.cfg.Catalog.Secrets.Get(ctx, project, id)
	if err != nil {
		return err
	}
	value, err := g.cfg.Key.Open(record.ID, record.Sealed)
	if err != nil {
		g.cfg.Log.Error("gateway: a secret cannot be opened", "secret", record.Name, "error", err)
	}
	t.permit.Revisions[g.cfg.Catalog.Secrets.Key(project, record.ID)] = record.ModRevision
	t.secrets[id] = secret{name: record.Name, value: string(value), expires: record.ExpiresAt}
	return nil
}

func (t *grant) closeIdle() {
	t.transports.Range(func(_, transport any) bool {
		transport.(*http.Transport).CloseIdleConnections()
		return true
	})
}

// tlsConfig verifies host, wherever the rule has the connection go.
func (t *grant) tlsConfig(rule *policy.Rule, host string) *tls.Config {
	cache, ok := t.tlsSessions.Load(rule)
	if !ok {
		cache, _ = t.tlsSessions.LoadOrStore(rule, tls.NewLRUClientSessionCache(16))
	}
	return &tls.Config{
		ServerName: host, RootCAs: rule.Roots, MinVersion: tls.VersionTLS12,
		NextProtos: []string{"http/1.1"}, ClientSessionCache: cache.(tls.ClientSessionCache),
	}
}

// sameReach reports whether a connection made under one rule could as well have
// been made under the other.
func sameReach(a, b *policy.Rule) bool {
	secretOf := func(r *policy.Rule) api.Credential {
		if r.Credential == nil {
			return api.Credential{}
		}
		return api.Credential{SecretID: r.Credential.SecretID, AllowPlaintext: r.Credential.AllowPlaintext}
	}
	return b != nil && a.Mode == b.Mode && a.ConnectTo == b.ConnectTo && a.CACert == b.CACert && secretOf(a) == secretOf(b) &&
		(a.Host == "*" || b.Host != "*")
}
