package sweep

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// ExpiredJob is RemoveExpired, for the elected runner. It is a job of its own because only
// some clusters want it: Terraform takes a session's absence as a reason to make it again.
func (s Sweeper) ExpiredJob(retention time.Duration) jobs.Job {
	return jobs.Every(sweepInterval, "expired", func(ctx context.Context) error { return s.RemoveExpired(ctx, time.Now().Add(-retention)) })
}

// RemoveExpired removes the records of the sessions that expired before a time.
func (s Sweeper) RemoveExpired(ctx context.Context, before time.Time) error {
	due := func(record *catalog.Session) error {
		expiredAt := cmp.Or(record.ExpiredAt, record.CreatedAt.Add(record.TTL.Value()))
		if record.State != api.SessionExpired || !expiredAt.Before(before) {
			return errKept
		}
		return nil
	}
	for record, err := range s.Catalog.Sessions.Readable(ctx, "", s.Tasks.PassOver) {
		if err == nil {
			err = due(record)
		}
		if err == nil {
			_, err = s.Catalog.Sessions.UpdateWith(ctx, record.Project, record.ID, func(latest *catalog.Session, save catalog.SaveFunc) error {
				session.MarkDeleted(latest, save)
				return nil
			})
		}
		if err == nil {
			err = s.Catalog.Sessions.Delete(ctx, record.Project, record.ID, due)
		}
		if err != nil && !errors.Is(err, errKept) && !api.HasCode(err, api.CodeNotFound) {
			return err
		}
	}
	return nil
}
