package catalog

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/apitest"
)

func TestRecordsHaveTheirOwnTypesAndTheirReleasedBytes(t *testing.T) {
	apitest.CheckFormat(t, "testdata/records-v1.txt",
		Template{}, Session{}, Checkpoint{}, Policy{}, Secret{}, Ledger{}, Token{}, Drill{}, Restore{}, Host{}, HostStart{},
		execRecord{}, execDetail{}, quota{}, Identity{}, requestRecord{}, pin{}, upload{})
}

// The other types take a plain conversion, which the compiler checks.
func TestAViewHasEveryFieldOfTheAPI(t *testing.T) {
	apitest.CheckConversion(t, (*Template).View)
	apitest.CheckConversion(t, func(s *Session) api.Session {
		s.RecoveryTrouble = nil // the API has no field for it, and shows it among the others
		return s.View()
	})
	apitest.CheckConversion(t, (*Checkpoint).View)
	apitest.CheckConversion(t, (*Policy).View)
	apitest.CheckConversion(t, (*Secret).View)
	apitest.CheckConversion(t, (*Ledger).View)
	apitest.CheckConversion(t, (*Token).View, "Secret")
	apitest.CheckConversion(t, (*Drill).View)
	apitest.CheckConversion(t, (*Restore).View)
	apitest.CheckConversion(t, execDetail.view)
}

func TestARecordKeepsEveryFieldThatItIsGiven(t *testing.T) {
	apitest.CheckConversion(t, SpecOf)
	apitest.CheckConversion(t, RulesOf)
	apitest.CheckConversion(t, ActionsOf)
	apitest.CheckConversion(t, execDetailOf)
	apitest.CheckConversion(t, func(p *api.Problem) *Problem { return ProblemOf(p) })
}
