package gate

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Grant is what an execution may do, as read from etcd at one time. Reads go on
// under the last one while etcd is down.
type Grant struct {
	// Stale is true when the execution has been replaced.
	Stale  bool
	Policy *policy.Policy
	Permit ledger.Permit
	// Staged is true if nothing may be sent that the ledger cannot keep as a proposal.
	Staged bool
	// Names has the address of each host that a rule names in full.
	Names map[netip.Addr]string
	// StandIn is set under a drill's policy.
	StandIn StandIn
	// Pools has each rule's idle connections upstream, as something with CloseIdleConnections.
	Pools sync.Map

	host        *Host
	fence       *upstream.Fence
	project     string
	secrets     map[string]secret
	tlsSessions sync.Map // *policy.Rule → tls.ClientSessionCache
}

type secret struct {
	name, value string
	expires     time.Time
}

// ReadPolicy returns what a policy grants, with its secrets.
func (h *Host) ReadPolicy(ctx context.Context, project, policyID string) (*Grant, error) {
	t := &Grant{
		Policy: &policy.Policy{}, Permit: ledger.Permit{PolicyID: policyID, Revisions: map[string]int64{}},
		host: h, project: project, secrets: map[string]secret{}, Names: map[netip.Addr]string{},
	}
	if policyID == "" {
		return t, nil
	}
	record, err := h.Catalog.Policies.Get(ctx, project, policyID)
	if err != nil {
		return nil, err
	}
	t.Permit.Revisions[h.Catalog.Policies.Key(project, policyID)] = record.ModRevision
	found, _ := h.StandIns.Load(policyID)
	t.StandIn, _ = found.(StandIn)
	if record.ForDrill && t.StandIn == nil {
		return t, nil
	}
	compiled, err := policy.Compile(record.Rules())
	if err != nil {
		h.Log.Error("gateway: a policy cannot be applied, so it allows nothing", "policy", record.Name, "error", err)
		return t, nil
	}
	t.Policy = compiled
	for _, rule := range compiled.Rules {
		if !strings.HasPrefix(rule.Host, "*") {
			t.Names[guestdns.Address(rule.Host)] = rule.Host
		}
		if rule.Credential != nil {
			if err := h.readSecret(ctx, t, project, rule.Credential.SecretID); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}

// readSecret leaves the value empty if it cannot be opened: that spoils only
// the rules that use it.
func (h *Host) readSecret(ctx context.Context, t *Grant, project, id string) error {
	if _, read := t.secrets[id]; read {
		return nil
	}
	record, err := h.Catalog.Secrets.Get(ctx, project, id)
	if err != nil {
		return err
	}
	value, err := h.Key.Open(record.ID, record.Sealed)
	if err != nil {
		h.Log.Error("gateway: a secret cannot be opened", "secret", record.Name, "error", err)
	}
	t.Permit.Revisions[h.Catalog.Secrets.Key(project, record.ID)] = record.ModRevision
	t.secrets[id] = secret{name: record.Name, value: string(value), expires: record.ExpiresAt}
	return nil
}

// CloseIdle empties the Pools.
func (t *Grant) CloseIdle() {
	t.Pools.Range(func(_, pool any) bool {
		pool.(interface{ CloseIdleConnections() }).CloseIdleConnections()
		return true
	})
}

// TLSConfig verifies host, wherever the rule has the connection go.
func (t *Grant) TLSConfig(rule *policy.Rule, host string, protocols ...string) *tls.Config {
	cache, ok := t.tlsSessions.Load(rule)
	if !ok {
		cache, _ = t.tlsSessions.LoadOrStore(rule, tls.NewLRUClientSessionCache(16))
	}
	return &tls.Config{
		ServerName: host, RootCAs: rule.Roots, MinVersion: tls.VersionTLS12,
		NextProtos: protocols, ClientSessionCache: cache.(tls.ClientSessionCache),
	}
}

// SameReach reports whether a connection made under one rule could as well have
// been made under the other.
func SameReach(a, b *policy.Rule) bool {
	secretOf := func(r *policy.Rule) api.Credential {
		if r.Credential == nil {
			return api.Credential{}
		}
		// How the secret is sent does not matter, but what it is exchanged for does.
		c := *r.Credential
		c.Header, c.Prefix, c.Username, c.Env, c.Type = "", "", "", "", cmp.Or(c.Type, api.CredentialStatic)
		return c
	}
	return b != nil && a.Mode == b.Mode && a.ConnectTo == b.ConnectTo && a.CACert == b.CACert && reflect.DeepEqual(secretOf(a), secretOf(b)) &&
		(a.Host == "*" || b.Host != "*")
}
