package gc

import (
	"cmp"
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// maxIdleRounds is how many collections in a row may leave no fewer stale packs.
// One can, when a capture comes to need more of a pack that it had copied.
const maxIdleRounds = 3

// Status says what is under which key.
func (c *Collector) Status(ctx context.Context) (api.StoreStatus, error) {
	census, err := c.Store.Census(ctx)
	status := api.StoreStatus{
		Encrypted: census.Encrypted, Keys: []api.DataKey{}, WrappingKeys: c.Store.WrappingKeys(),
		Plaintext: api.StoreAmount(census.Plaintext), Unknown: api.StoreAmount(census.Unknown),
	}
	for _, use := range census.Keys {
		key := api.DataKey{ID: use.ID, State: api.DataKeyOld, WrappedBy: use.WrappedBy, Packs: use.Packs, Bytes: use.Bytes}
		switch {
		case use.Err != nil:
			key.State, key.Detail = api.DataKeyUnavailable, use.Err.Error()
		case use.Retired:
			key.State = api.DataKeyRetired
		case use.Current:
			key.State = api.DataKeyCurrent
		}
		status.Keys = append(status.Keys, key)
	}
	return status, err
}

// Encrypt puts all of the store under its newest data key, and makes one if it
// has none. It therefore also finishes a conversion or a rotation that stopped.
func (c *Collector) Encrypt(ctx context.Context, req api.RewriteRequest) (api.StoreStatus, error) {
	return c.rewrite(ctx, req, func(store.Census) error { return c.Store.Encrypt(ctx) })
}

// RotateKey puts all of the store under a new data key, and retires the others.
func (c *Collector) RotateKey(ctx context.Context, req api.RewriteRequest) (api.StoreStatus, error) {
	return c.rewrite(ctx, req, func(before store.Census) error {
		if !before.Encrypted {
			return api.Errorf(api.CodeWrongState, "the store is not encrypted, so it has no key to rotate: run `cairn store encrypt`")
		}
		return c.Store.AddDataKey(ctx)
	})
}

// rewrite moves data only by collections, so it is as safe as they are.
func (c *Collector) rewrite(ctx context.Context, req api.RewriteRequest, makeKey func(store.Census) error) (none api.StoreStatus, _ error) {
	if err := req.Validate(); err != nil {
		return none, err
	}
	wait := cmp.Or(req.Wait, api.DefaultGCWait)
	unlock, err := c.Catalog.LockCollection(ctx, wait.Value())
	if err != nil {
		return none, err
	}
	defer unlock()
	before, err := c.census(ctx)
	if err != nil {
		return none, err
	}
	if err := cmp.Or(c.permitted(ctx), c.allCanRead(ctx)); err != nil {
		return none, err
	}
	if err := makeKey(before); err != nil {
		return none, err
	}
	if err := c.awaitWriters(ctx, wait); err != nil {
		return none, err
	}
	if err := c.Store.ForbidPlaintext(ctx); err != nil {
		return none, err
	}
	if err := c.moveStalePacks(ctx, wait); err != nil {
		return none, err
	}
	// A backup that has copied a stale pack must find its key too.
	if err := c.awaitWriters(ctx, wait); err != nil {
		return none, err
	}
	if err := c.Store.RetireKeys(ctx); err != nil {
		return none, err
	}
	return c.Status(ctx)
}

// census fails if a key is unavailable.
func (c *Collector) census(ctx context.Context) (store.Census, error) {
	census, err := c.Store.Census(ctx)
	for _, key := range census.Keys {
		err = errors.Join(err, key.Err)
	}
	return census, err
}

func (c *Collector) moveStalePacks(ctx context.Context, wait api.Duration) error {
	for least, idle := -1, 0; ; idle++ {
		census, err := c.census(ctx)
		stale := census.Stale()
		switch {
		case err != nil || stale == 0:
			return err
		case least < 0 || stale < least:
			least, idle = stale, 0
		case idle == maxIdleRounds:
			return api.Errorf(api.CodeDamaged, "%d of the store's packs could not be rewritten, so no key was retired: "+
				"find what is damaged with `cairn check`, repair or purge it, and run `cairn store encrypt` to finish", stale)
		}
		// An old host may have started just before the format changed.
		if err := c.allCanRead(ctx); err != nil {
			return err
		}
		c.Log.Info("rewriting the store", "packs_left", stale)
		if _, err := c.runRound(ctx, &round{GCRequest: api.GCRequest{Wait: wait}, rewriting: true}); err != nil {
			return err
		}
	}
}
