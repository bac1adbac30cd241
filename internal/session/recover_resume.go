package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// resumesItself is true of a suspended session if a shutdown, and not its owner, suspended it, and it is
// automatic. That is no recovery: nothing was lost, so it must never go back to a checkpoint.
func resumesItself(s *catalog.Session) bool {
	return s.Automatic() && s.DesiredState == api.DesiredActive
}

func retriesResume(s *catalog.Session) bool {
	return resumesItself(s) && s.FailedResume != nil && s.FailedResume.Failures <= maxFailures
}

// noteFailedResume is noteFailedStart for a session that is not recovering.
func noteFailedResume(s *catalog.Session, err error) {
	if !resumesItself(s) || resting(s) != Rest || errors.Is(err, errInterrupted) {
		s.FailedResume = nil
		return
	}
	r := *cmp.Or(s.FailedResume, new(catalog.Retries))
	r.Tries++
	r.NextAt = backOff(r.Tries)
	if countsAsFailure(err) {
		r.Failures++
	}
	s.FailedResume = &r
	if retriesResume(s) {
		s.Error.Detail = "its resume will be tried again: " + s.Error.Detail
	}
}

// startUnasked is start for a session whose recovery or resume is due.
func (m *Manager) startUnasked(ctx context.Context, s *catalog.Session) error {
	if s.State == suspended && s.FailedResume != nil {
		// As in prepareRecovery, an outage that is found here does not count towards giving up.
		if _, err := m.chooseState(ctx, s); err != nil {
			return m.recordStart(ctx, s, err)
		}
	}
	return m.start(ctx, s)
}
