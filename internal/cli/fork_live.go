package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) forkLive(ctx context.Context, source string, create api.ForkCreate, untilDurable bool) error {
	made, err := a.client.Fork(ctx, source, create)
	if err != nil {
		return err
	}
	var ids []string
	for _, s := range made.Sessions {
		ids = append(ids, s.ID)
	}
	forks, err := waitAll(ctx, ids, func(ctx context.Context, id string) (*api.Session, error) {
		s, err := a.client.WaitSession(ctx, id)
		if err != nil || !untilDurable {
			return s, err
		}
		return a.client.WaitDurable(ctx, id)
	})
	if made.Refusal != nil {
		err = errors.Join(made.Refusal, err)
	}
	if len(forks) == 0 {
		return err
	}
	if slices.ContainsFunc(forks, func(s api.Session) bool { return s.Durability == api.DurabilityPending }) {
		defer fmt.Fprintf(a.err, "Not durable yet: the capture is being stored. `cairn session show %s` says when it is, and --wait-durable waits for that.\n", forks[0].Name)
	}
	if create.Count == 0 {
		return a.reportSession(&forks[0])
	}
	return a.reportForks(ctx, forks, create.Count, err)
}
