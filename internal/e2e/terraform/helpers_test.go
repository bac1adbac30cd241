package terraform

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/plancheck"
	"github.com/hashicorp/terraform-plugin-testing/terraform"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider"
)

func TestMain(m *testing.M) { testhost.MainWith(m, testhost.Small) }

// accept runs steps with the real Terraform, whether or not TF_ACC is set.
// Terraform itself checks that each step ends with an empty plan.
func accept(t *testing.T, steps ...resource.TestStep) {
	t.Helper()
	terraformPath(t)
	resource.UnitTest(t, resource.TestCase{
		ProtoV6ProviderFactories: map[string]func() (tfprotov6.ProviderServer, error){
			"cairn": func() (tfprotov6.ProviderServer, error) {
				return provider.NewServer("test"), nil
			},
		},
		Steps: steps,
	})
}

// shared returns the package's hostd, for a test that runs beside the others.
func shared(t *testing.T) *testhost.Host {
	t.Parallel()
	return testhost.Shared(t)
}

func config(h *testhost.Host, format string, args ...any) string {
	return configAt(h.Endpoint, "default", fmt.Sprintf(format, args...))
}

func configAt(endpoint, project, body string) string {
	return fmt.Sprintf("provider \"cairn\" {\n endpoint = %q\n project = %q\n}\n%s", endpoint, project, body)
}

type actions map[string]plancheck.ResourceActionType

const (
	noop    = plancheck.ResourceActionNoop
	create  = plancheck.ResourceActionCreate
	update  = plancheck.ResourceActionUpdate
	replace = plancheck.ResourceActionReplace
)

func plans(want actions) (checks resource.ConfigPlanChecks) {
	for address, action := range want {
		checks.PreApply = append(checks.PreApply, plancheck.ExpectResourceAction(address, action))
	}
	return checks
}

// imports imports by name, and checks that the state is what apply made.
func imports(address, name string, ignore ...string) resource.TestStep {
	return resource.TestStep{ResourceName: address, ImportState: true, ImportStateId: name, ImportStateVerify: true, ImportStateVerifyIgnore: ignore}
}

// says matches the texts in order, however Terraform has wrapped them.
func says(texts ...string) *regexp.Regexp {
	for i, text := range texts {
		texts[i] = strings.Join(strings.Fields(regexp.QuoteMeta(text)), `\s+`)
	}
	return regexp.MustCompile("(?s)" + strings.Join(texts, ".*"))
}

// holds checks what observe returns, which is usually from hostd or a guest.
func holds[T comparable](what string, want T, observe func() T) resource.TestCheckFunc {
	return func(*terraform.State) error {
		if got := observe(); got != want {
			return fmt.Errorf("%s is %v, want %v", what, got, want)
		}
		return nil
	}
}

func remember(address, attribute string, into *string) resource.TestCheckFunc {
	return resource.TestCheckResourceAttrWith(address, attribute, func(value string) error {
		*into = value
		return nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// importsCleanly imports with an import block, and checks that the plan is empty.
func importsCleanly(address string) resource.TestStep {
	return resource.TestStep{ResourceName: address, ImportState: true, ImportStateKind: resource.ImportBlockWithID}
}

// small is the least template that boots.
func small(t *testing.T, h *testhost.Host) *api.Template {
	t.Helper()
	return h.Small(t)
}

// dormant makes a session that has never run, and so costs no VM.
func dormant(t *testing.T, h *testhost.Host) *api.Session {
	t.Helper()
	return h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID, DesiredState: api.DesiredSuspended})
}

var (
	all  = resource.ComposeAggregateTestCheckFunc
	attr = resource.TestCheckResourceAttr
)
