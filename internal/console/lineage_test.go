package console_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// follow loads the page that a link on another leads to.
func (s *site) follow(page, label string) string {
	s.t.Helper()
	link := regexp.MustCompile(`href="/console/([^"]*)">` + label).FindStringSubmatch(page)
	if link == nil {
		s.t.Fatalf("the page has no link to %q:\n%s", label, page)
	}
	return s.get(html.UnescapeString(link[1]))
}

func TestLineageLeadsToWhatItsLimitsLeaveOut(t *testing.T) {
	c := newCrowd(t, 5, 1)
	root := c.family(1, api.ActionDone)
	oldest := c.checkpoint(root, "the-oldest", false)
	many(api.MaxLineageCheckpoints, func() { c.checkpoint(root, "", false) })
	many(api.MaxLineageSessions, func() { c.session(root.FamilyID, oldest.ID) })

	first := c.get("lineages/" + root.ID)
	if strings.Contains(first, oldest.Name) || strings.Contains(first, root.Name) || strings.Contains(first, "A deleted session") {
		t.Errorf("the first page has the oldest, or calls their session deleted:\n%s", first)
	}
	for label, want := range map[string]string{"Older sessions": root.Name, "Older checkpoints": oldest.Name} {
		if page := c.follow(first, label); !strings.Contains(page, want) || strings.Contains(page, label) {
			t.Errorf("%q should lead to %s, and no further:\n%s", label, want, page)
		}
	}
}

func TestLineageHasARecoveryPointOnlyWhenItIsChosen(t *testing.T) {
	c := newCrowd(t, 5, 1)
	root := c.family(1, api.ActionDone)
	point := c.checkpoint(root, "the-point", true)
	if page := c.get("lineages/" + root.ID); strings.Contains(page, point.ID) {
		t.Errorf("it is drawn unasked:\n%s", page)
	}
	if page := c.get("lineages/" + root.ID + "?checkpoint=" + point.ID); !strings.Contains(page, "<h2>Checkpoint the-point") {
		t.Errorf("it cannot be chosen:\n%s", page)
	}
}
