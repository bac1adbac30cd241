package token

import (
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const (
	sweepInterval = 6 * time.Hour
	// renewalRetention lets a secret that was deleted or overwritten be set again, though its refresh token is spent.
	renewalRetention = 30 * 24 * time.Hour
)

// SweepJob is Sweep, for the elected runner.
func SweepJob(c *catalog.Catalog, key *keyring.Key) jobs.Job {
	return jobs.Every(sweepInterval, "renewals", func(ctx context.Context) error { return Sweep(ctx, c, key, time.Now()) })
}

// Sweep removes the renewals that no secret leads to, and that had been unused for long enough at now.
func Sweep(ctx context.Context, c *catalog.Catalog, key *keyring.Key, now time.Time) error {
	return c.RemoveRenewals(ctx, now.Add(-renewalRetention), func(project, name string) (bool, error) {
		return Renewals{Catalog: c, Key: key, Project: project}.hasSecretFor(ctx, name)
	})
}

func (r Renewals) hasSecretFor(ctx context.Context, name string) (bool, error) {
	for secret, err := range r.Catalog.Secrets.All(ctx, r.Project) {
		if err != nil {
			return false, err
		}
		value, err := r.Key.Open(secret.ID, secret.Sealed)
		if err != nil {
			return false, fmt.Errorf("secret %q of project %q cannot be read, so that project's old refresh tokens are kept: set it again: %w", secret.Name, r.Project, err)
		}
		if r.name(parseRefreshSecret(string(value)).RefreshToken) == name {
			return true, nil
		}
	}
	return false, nil
}
