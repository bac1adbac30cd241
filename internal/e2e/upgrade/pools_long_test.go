//go:build long

package upgrade

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongEveryReleasesGuestAgentWorksFromAPool(t *testing.T) {
	for line := range strings.Lines(string(testhost.Must(exec.Command("../../../tools/setup/build-releases").Output())(t))) {
		version, programs, _ := strings.Cut(strings.TrimSpace(line), " ")
		t.Run(version, func(t *testing.T) {
			h := testhost.New(t)
			h.Programs = programs
			h.Restart(t)
			template := h.Small(t)
			h.Programs = ""
			h.Restart(t)
			source := h.Session(t, api.SessionCreate{TemplateID: template.ID})
			hash := h.Sh(t, source, changeState)

			h.UsePools(t)
			fork := h.Fork(t, h.Checkpoint(t, source))
			if got, want := h.Sh(t, fork, "hostname; "+hashState), fork.Name+"\n"+hash; got != want {
				t.Errorf("the fork printed %q, want %q", got, want)
			}
		})
	}
}
