package console

import (
	"cmp"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// names has objects' names, by their IDs. A page does without one that cannot be read.
type names map[string]string

// Of falls back to the ID.
func (n names) Of(id string) string { return cmp.Or(n[id], id) }

// sessionNames reads at most pageSize sessions, the first of ids first.
func (v *visit) sessionNames(ids ...string) names {
	var wanted []string
	for _, id := range ids {
		if id != "" && len(wanted) < pageSize && !slices.Contains(wanted, id) {
			wanted = append(wanted, id)
		}
	}
	found := make([]string, len(wanted))
	_ = inParallel(len(wanted), func(i int) error {
		if s, err := v.api.Sessions.Get(v.ctx, wanted[i]); err == nil {
			found[i] = s.Name
		}
		return nil
	})
	n := names{}
	for i, id := range wanted {
		n[id] = found[i]
	}
	return n
}

func (v *visit) namesInAction(a *api.Action) names {
	ids := []string{a.SessionID}
	for _, w := range a.Waivers {
		ids = append(ids, w.SessionID)
	}
	return v.sessionNames(ids...)
}

func (v *visit) namesInSession(s *api.Session) names {
	n := names{}
	if hosts, err := v.api.Hosts(v.ctx); err == nil {
		for _, h := range hosts {
			n[h.ID] = h.Name
		}
	}
	if s.CheckpointID != "" {
		if c, err := v.api.Checkpoints.Get(v.ctx, s.CheckpointID); err == nil {
			n[c.ID] = c.Name
		}
	}
	return n
}
