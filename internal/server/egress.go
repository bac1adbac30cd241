package server

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func (s *server) egressRoutes() {
	policies := newCollection(s, "/v1/policies", "policy", s.Catalog.Policies, (*catalog.Policy).View)
	creates(policies, s.egress.CreatePolicy)
	policies.list(access.Read)
	policies.get(s.Catalog.Policies.Get)
	updates(policies, s.egress.UpdatePolicy)
	policies.remove(s.egress.DeletePolicy)

	secrets := newCollection(s, "/v1/secrets", "secret", s.Catalog.Secrets, (*catalog.Secret).View)
	creates(secrets, s.egress.CreateSecret)
	secrets.list(access.Read)
	secrets.get(s.Catalog.Secrets.Get)
	updates(secrets, s.egress.UpdateSecret)
	secrets.remove(s.egress.DeleteSecret)

	ledgers := newCollection(s, "/v1/ledgers", "ledger", s.Catalog.Ledgers, (*catalog.Ledger).View)
	creates(ledgers, s.egress.CreateLedger)
	ledgers.list(access.Read)
	ledgers.get(s.Catalog.FindLedger)
	updates(ledgers, s.egress.UpdateLedger)
	ledgers.remove(s.egress.DeleteLedger)
}
