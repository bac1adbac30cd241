// Package egressconfig manages the objects that govern what guests may do outside:
// policies, the secrets that they inject, and ledgers.
package egressconfig

import (
	"cmp"
	"context"
	"maps"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Objects creates and changes them. Requests must have been validated.
type Objects struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
}

// CreatePolicy makes a policy.
func (o Objects) CreatePolicy(ctx context.Context, project string, create api.PolicyCreate, request catalog.Request) (*catalog.Policy, error) {
	rules, err := o.resolveSecrets(ctx, project, create.Egress)
	if err != nil {
		return nil, err
	}
	policy := &catalog.Policy{Meta: o.Catalog.Policies.NewMeta(project, create.Naming), Egress: rules}
	return o.Catalog.Policies.Create(ctx, policy, request)
}

// UpdatePolicy changes a policy.
func (o Objects) UpdatePolicy(ctx context.Context, project, ref string, update api.PolicyUpdate) (*catalog.Policy, error) {
	return o.Catalog.Policies.Update(ctx, project, ref, func(p *catalog.Policy) (err error) {
		p.UpdateMeta(update.MetaUpdate)
		if update.Egress != nil {
			p.Egress, err = o.resolveSecrets(ctx, project, *update.Egress)
		}
		return err
	})
}

// DeletePolicy removes a policy that no session uses.
func (o Objects) DeletePolicy(ctx context.Context, project, ref string) error {
	return o.Catalog.Policies.Delete(ctx, project, ref, nil)
}

// resolveSecrets returns the rules to store, with each secret named by its ID.
func (o Objects) resolveSecrets(ctx context.Context, project string, rules map[string]api.EgressRule) (map[string]catalog.EgressRule, error) {
	var v api.Validator
	resolved := maps.Clone(rules)
	for name, rule := range api.Sorted(rules) {
		if rule.Credential == nil {
			continue
		}
		secret, err := o.Catalog.Secrets.Get(ctx, project, rule.Credential.SecretID)
		if api.HasCode(err, api.CodeNotFound) {
			v.Nest(api.Key("egress", name)+".credential.secret_id", err)
			continue
		}
		if err != nil {
			return nil, err
		}
		rule.Credential = new(*rule.Credential)
		rule.Credential.SecretID = secret.ID
		resolved[name] = rule
	}
	return catalog.RulesOf(resolved), v.Err()
}

// CreateSecret makes a secret.
func (o Objects) CreateSecret(ctx context.Context, project string, create api.SecretCreate, request catalog.Request) (*catalog.Secret, error) {
	s := &catalog.Secret{
		Meta: o.Catalog.Secrets.NewMeta(project, create.Naming), ValueVersion: create.ValueVersion, ExpiresAt: create.ExpiresAt,
	}
	o.setValue(s, create.Value)
	return o.Catalog.Secrets.Create(ctx, s, request)
}

// UpdateSecret rotates a secret, or changes what is known about it.
func (o Objects) UpdateSecret(ctx context.Context, project, ref string, update api.SecretUpdate) (*catalog.Secret, error) {
	return o.Catalog.Secrets.Update(ctx, project, ref, func(s *catalog.Secret) error {
		s.UpdateMeta(update.MetaUpdate)
		api.Set(&s.ValueVersion, update.ValueVersion)
		api.Set(&s.ExpiresAt, update.ExpiresAt)
		if update.Value != nil {
			o.setValue(s, *update.Value)
		}
		return nil
	})
}

func (o Objects) setValue(s *catalog.Secret, value string) {
	s.Sealed, s.Revision = o.Key.Seal(s.ID, []byte(value)), s.Revision+1
}

// DeleteSecret removes a secret that no policy uses.
func (o Objects) DeleteSecret(ctx context.Context, project, ref string) error {
	return o.Catalog.Secrets.Delete(ctx, project, ref, nil)
}

// CreateLedger makes a ledger.
func (o Objects) CreateLedger(ctx context.Context, project string, create api.LedgerCreate, request catalog.Request) (*catalog.Ledger, error) {
	// The default ledger must hold its name before anyone else can ask for it.
	if _, err := o.Catalog.FindLedger(ctx, project, api.DefaultLedger); err != nil {
		return nil, err
	}
	return o.Catalog.Ledgers.Create(ctx, &catalog.Ledger{
		Meta:      o.Catalog.Ledgers.NewMeta(project, create.Naming),
		Retention: cmp.Or(create.Retention, api.DefaultRetention), DeletionProtection: create.DeletionProtection,
	}, request)
}

// UpdateLedger changes a ledger.
func (o Objects) UpdateLedger(ctx context.Context, project, ref string, update api.LedgerUpdate) (*catalog.Ledger, error) {
	return o.Catalog.Ledgers.Update(ctx, project, ref, func(l *catalog.Ledger) error {
		before := l.Name
		l.UpdateMeta(update.MetaUpdate)
		api.Set(&l.Retention, update.Retention)
		api.Set(&l.DeletionProtection, update.DeletionProtection)
		l.Retention = cmp.Or(l.Retention, api.DefaultRetention)
		if before == api.DefaultLedger && l.Name != before {
			return api.Errorf(api.CodeProtected, "the ledger %q keeps its name: every project needs one", before)
		}
		return nil
	})
}

// DeleteLedger removes a ledger that no session uses. Its actions stay while a
// checkpoint needs them, and then for its retention.
func (o Objects) DeleteLedger(ctx context.Context, project, ref string) error {
	return o.Catalog.Ledgers.Delete(ctx, project, ref, func(l *catalog.Ledger) error {
		switch {
		case l.Name == api.DefaultLedger:
			return api.Errorf(api.CodeProtected, "the ledger %q cannot be deleted: every project needs one", l.Name)
		case l.DeletionProtection:
			return api.Errorf(api.CodeProtected, "ledger %q has deletion_protection: turn that off first", l.Name)
		}
		return nil
	})
}
