package catalog_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestTheBeginningOfAnIDFindsItsObject(t *testing.T) {
	c, _ := catalogtest.New(t)
	create := func(name, begins string) string {
		p := newPolicy(c, name)
		p.ID = begins + strings.Repeat("z", len(p.ID)-len(begins))
		return testhost.Must(c.Policies.Create(t.Context(), p, catalog.Request{}))(t).ID
	}
	first, second, named := create("first", "pol_aab"), create("second", "pol_aac"), create("pol_aac", "pol_b")
	for ref, want := range map[string]string{"pol_aab": first, "pol_aacz": second, "pol_aac": named} {
		if got, err := c.Policies.Get(t.Context(), "p", ref); err != nil || got.ID != want {
			t.Errorf("%s: got %+v, %v, want %s", ref, got, err, want)
		}
	}
	wantProblem(t, c.Policies.Delete(t.Context(), "p", "pol_aa", nil), api.CodeInvalid, first+", "+second)
	for _, absent := range [][2]string{{"p", "pol_"}, {"p", "p"}, {"p", "pol_c"}, {"other", "pol_aab"}} {
		_, err := c.Policies.Get(t.Context(), absent[0], absent[1])
		wantProblem(t, err, api.CodeNotFound, absent[1])
	}
}
