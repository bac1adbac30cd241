package sweep

import (
	"context"
	"path"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

const (
	// pinPatience is how long a sweep waits for the operations under way.
	pinPatience = time.Minute
)

// removeLastPolicies removes those that no fork, present or future, can inherit.
func (s Sweeper) removeLastPolicies(ctx context.Context) error {
	keys, err := s.Catalog.Keys(ctx, session.LastPolicyPrefix)
	if err != nil {
		return err
	}
	keys, err = s.withoutHeirs(ctx, keys)
	if err != nil || len(keys) == 0 {
		return err
	}
	// A fork may have read its checkpoint just before that was purged. It holds
	// a pin until it is recorded, so wait for the pins and look again.
	barrier, err := s.Catalog.Barrier(ctx)
	if err != nil {
		return err
	}
	err = barrier.Wait(ctx, pinPatience, func(*mvccpb.KeyValue) error { return nil })
	if api.HasCode(err, api.CodeInUse) {
		return nil // a long build or backup only puts this off to a later sweep
	}
	if err != nil {
		return err
	}
	keys, err = s.withoutHeirs(ctx, keys)
	if err != nil {
		return err
	}
	for _, key := range keys {
		err := s.Catalog.Remove(ctx, session.LastPolicyPrefix+key)
		if err != nil {
			return err
		}
	}
	return nil
}

// withoutHeirs keeps each PROJECT/ID whose session is gone, and has neither a checkpoint nor a fork.
func (s Sweeper) withoutHeirs(ctx context.Context, keys []string) ([]string, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	sources, err := s.Catalog.Sources(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(keys, func(key string) bool { return sources[path.Base(key)] }), nil
}
