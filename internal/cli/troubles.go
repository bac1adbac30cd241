package cli

import (
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// sessionState is a session's state for a table.
func sessionState(s api.Session) string { return markState(string(s.State), s.Troubles, s.Holds) }

// markState adds to a state a word for each thing that is wrong.
func markState(state string, troubles []api.Trouble, holds []api.Hold) string {
	var words []string
	for _, t := range troubles {
		words = append(words, string(t.Code))
	}
	if len(holds) > 0 {
		words = append(words, "held")
	}
	if len(words) == 0 {
		return state
	}
	return state + " (" + strings.Join(words, ", ") + ")"
}

// sessionFindings is what a session needs a person for.
func sessionFindings(s api.Session) (found []finding) {
	add := func(problem, detail string) {
		cause := "see `cairn session show " + s.Name + "`"
		// The lines after the first quote the guest's console.
		if first, _, _ := strings.Cut(detail, "\n"); first != "" {
			cause = strings.TrimRight(first, ":.\r") + ": " + cause
		}
		found = append(found, finding{"session", s.ID, s.Name, problem, cause})
	}
	if s.State == api.SessionCrashed {
		detail := ""
		if s.Error != nil {
			detail = s.Error.Detail
		}
		add(string(s.State), detail)
	}
	for _, t := range s.Troubles {
		add(string(t.Code), t.Detail)
	}
	for _, h := range s.Holds {
		found = append(found, finding{"session", s.ID, s.Name, "held", h.Detail})
	}
	return found
}
