package terraform

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// nowhere is an endpoint at which nothing listens.
func nowhere(t *testing.T) string { return "unix://" + t.TempDir() + "/s" }

func TestMistakesAreFoundAtPlanWithTheirPathsAndNoHostd(t *testing.T) {
	t.Parallel()
	var steps []resource.TestStep
	for body, want := range map[string][]string{
		`resource "cairn_policy" "x" { egress = { pay = { host = terraform_data.later.id, routes = [{ path = "v1" }] } } }`: {`egress["pay"].routes[0].path: "v1"`},
		`resource "cairn_template" "x" {
		   image = "builtin"
		   files = { "/a" = { source = terraform_data.later.id, mode = "rwx" } }
		 }`: {`files["/a"].mode`},
		`resource "cairn_policy" "x" { egress = { pay = { ports = [443] } } }`: {`egress["pay"].host`},
		`resource "cairn_session" "x" { template_id = "base" }`:                {`template_id: "base" is not an ID`},
		`resource "cairn_secret" "x" { value_wo = "a\nb" }`:                    {"value_wo: holds a line break"},
		`resource "cairn_ledger" "x" { name = "a b" }`:                         {`name: "a b" is not a valid name`},
	} {
		steps = append(steps, resource.TestStep{Config: configAt(nowhere(t), "default", later+body), PlanOnly: true, ExpectError: says(want...)})
	}
	accept(t, append(steps, resource.TestStep{PlanOnly: true, ExpectNonEmptyPlan: true, Config: configAt(nowhere(t), "default", later+`
resource "cairn_policy" "x" {
  egress = {
    a = { host = terraform_data.later.id, credential = { secret_id = terraform_data.later.id, username = terraform_data.later.id } }
    b = { host = terraform_data.later.id, routes = [{ path = terraform_data.later.id, key = ["path.id"], key_window = "1h" }] }
    c = jsondecode(terraform_data.later.id)
    d = { host = "d.example.com", routes = [jsondecode(terraform_data.later.id)], credential = jsondecode(terraform_data.later.id) }
  }
}
resource "cairn_fork" "x" {
  checkpoint_id = terraform_data.later.id
  ledger_mode   = "independent"
}
resource "cairn_template" "x" {
  image = terraform_data.later.id
  files = { "/a" = jsondecode(terraform_data.later.id) }
  env   = jsondecode(terraform_data.later.id)
  ready = jsondecode(terraform_data.later.id)
}`)})...)
}

// later has attributes that are unknown at plan.
const later = `resource "terraform_data" "later" {}` + "\n"

func TestATakenNameGivesAnImportBlockAndIsNotAdopted(t *testing.T) {
	h := shared(t)
	existing := testhost.Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{Naming: api.Naming{Name: "taken"}}))(t)
	accept(t, resource.TestStep{
		Config:      config(h, `resource "cairn_policy" "p" { name = "taken" }`),
		ExpectError: says("import {", "to = cairn_policy.", `id = "`+existing.ID+`"`),
	})
	testhost.Must(h.Client.Policies.Get(t.Context(), existing.ID))(t)
}

func TestOnlyItsOwnClusterCanSayThatAnObjectIsGone(t *testing.T) {
	h := shared(t)
	const body = `resource "cairn_policy" "p" { name = "mine" }`
	refused := func(endpoint, project, want string) resource.TestStep {
		return resource.TestStep{Config: configAt(endpoint, project, body), PlanOnly: true, ExpectError: says(want)}
	}
	accept(t,
		resource.TestStep{Config: config(h, body)},
		refused(testhost.Start(t).Endpoint, "default", "the provider now points at"),
		refused(h.Endpoint, "other", "the provider now points at"),
		refused(nowhere(t), "default", "cannot reach hostd"),
		resource.TestStep{
			PreConfig: func() { must(t, h.Client.Policies.Delete(t.Context(), "mine")) },
			Config:    config(h, body), ConfigPlanChecks: plans(actions{"cairn_policy.p": create}),
		},
	)
}

func TestAnUnknownEndpointPlansAndNeverFallsBack(t *testing.T) {
	h := testhost.Shared(t)
	t.Setenv("CAIRN_ENDPOINT", nowhere(t))
	with := func(generation string) string {
		return `
resource "terraform_data" "host" {
  input            = "` + h.Endpoint + `"
  triggers_replace = ` + generation + `
}
provider "cairn" {
  endpoint = terraform_data.host.output
  project  = "default"
}
resource "cairn_policy" "p" { name = "late" }`
	}
	accept(t,
		resource.TestStep{Config: with("1")},
		resource.TestStep{Config: with("2"), ConfigPlanChecks: plans(actions{"cairn_policy.p": noop})},
	)
}

// proxy returns a loopback endpoint for h, which shows the answer to each POST to created first.
func proxy(t *testing.T, h *testhost.Host, created func(*http.Response)) string {
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "hostd" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(h.Endpoint, "unix://"))
		}},
		ModifyResponse: func(resp *http.Response) error {
			if resp.Request.Method == http.MethodPost {
				created(resp)
			}
			return nil
		},
	})
	t.Cleanup(server.Close)
	return server.URL
}

func TestADroppedReplyLeavesExactlyOneObject(t *testing.T) {
	h := shared(t)
	var creates atomic.Int32
	dropping := proxy(t, h, func(resp *http.Response) {
		if creates.Add(1) <= 2 {
			resp.Body.Close()
			panic(http.ErrAbortHandler)
		}
	})
	made := func() (n int) {
		for _, p := range testhost.Must(h.Client.Policies.List(t.Context()))(t) {
			if p.NamePrefix == "dropped-" {
				n++
			}
		}
		return n
	}
	accept(t, resource.TestStep{
		Config: configAt(dropping, "default", `resource "cairn_policy" "p" { name_prefix = "dropped-" }`),
		Check:  all(holds("the number of requests", 3, creates.Load), holds("the number of policies", 1, made)),
	})
}
