package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestBadProtectionIsRefusedByName(t *testing.T) {
	for want, p := range map[string]api.Protection{
		"checkpoint_every: \"99ms\" is less than the least interval, which is 100ms": {CheckpointEvery: "99ms"},
		"checkpoint_every: \"0\" is not a positive duration":                         {CheckpointEvery: "0"},
		"recovery: \"auto\" is not one of":                                           {Recovery: "auto"},
	} {
		for _, err := range []error{
			api.SessionCreate{TemplateID: "base", Protection: p}.Validate(),
			api.SessionUpdate{CheckpointEvery: &p.CheckpointEvery, Recovery: &p.Recovery}.Validate(),
		} {
			if !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}
