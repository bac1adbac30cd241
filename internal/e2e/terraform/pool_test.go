package terraform

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestWarmChangesInPlace(t *testing.T) {
	h := shared(t)
	s, with := checkpointOf(t, h, "pooled")
	source := fmt.Sprintf("session_id = %q", s.ID)
	const lookup, found = "\ndata \"cairn_checkpoint\" \"c\" { name = \"pooled\" }", "data.cairn_checkpoint.c"
	warm := func() int { return testhost.Must(h.Client.Checkpoints.Get(t.Context(), "pooled"))(t).Warm }
	accept(t,
		resource.TestStep{Config: with(source, "warm = 65"), ExpectError: says("between 0 and 64")},
		resource.TestStep{Config: with(source, "warm = 1"), Check: holds("the pool's size", 1, warm)},
		imports(checkpointAddress, "pooled"),
		resource.TestStep{Config: with(source), ConfigPlanChecks: plans(actions{checkpointAddress: update}), Check: holds("the pool's size", 0, warm)},
		resource.TestStep{Config: with(source) + lookup, Check: all(attr(found, "warm", "0"), attr(found, "warm_ready", "0"))},
	)
}
