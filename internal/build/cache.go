package build

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// skipCached returns the disk after the last of steps that is cached, and the
// steps that follow it. If none is, it returns what it was given.
func (d *dockerBuild) skipCached(ctx context.Context, disk store.Image, steps []*dockerfile.Step) (store.Image, []*dockerfile.Step, error) {
	// All are renewed, so that an edit to an early line finds the step before it.
	results := make([][]store.Image, len(steps))
	for i, step := range steps {
		var err error
		if results[i], err = d.Catalog.UseSteps(ctx, d.t.Project, d.steps[step].key); err != nil {
			return disk, nil, err
		}
	}
	for i := len(steps) - 1; i >= 0; i-- {
		if sound, found, err := d.firstSound(ctx, d.steps[steps[i]].key, results[i]); found || err != nil {
			return sound, steps[i+1:], err
		}
	}
	return disk, steps, nil
}

// findBundle reports whether d.bundles has, or now gets, what a step copies from another stage.
func (d *dockerBuild) findBundle(ctx context.Context, reader *dockerfile.Step) (bool, error) {
	key := d.steps[reader].input
	if _, found := d.bundles[key]; found {
		return true, nil
	}
	results, err := d.Catalog.UseSteps(ctx, d.t.Project, key)
	if err != nil {
		return false, err
	}
	sound, found, err := d.firstSound(ctx, key, results)
	if found {
		d.bundles[key] = sound
	}
	return found, err
}

// firstSound verifies a key's results in turn, and forgets the damaged ones. It
// needs no pin: a record that has just been renewed lasts for days.
func (d *dockerBuild) firstSound(ctx context.Context, key string, results []store.Image) (_ store.Image, found bool, _ error) {
	for _, result := range results {
		err := d.Store.Verify(ctx, result)
		if !store.IsDamage(err) {
			return result, err == nil, err
		}
		d.Tasks.Report("reuse a Dockerfile's step", d.t.ID, err)
		if err := d.Catalog.ForgetStep(ctx, d.t.Project, key, result); err != nil {
			return store.Image{}, false, err
		}
	}
	return store.Image{}, false, nil
}

// save records what put stores as a result for key.
func (d *dockerBuild) save(ctx context.Context, key string, put func(context.Context) (store.Image, error)) (store.Image, error) {
	rules, err := d.policyDigest(ctx)
	if err != nil {
		return store.Image{}, err
	}
	// The gateway follows a change to the policy at once. No other build may then
	// take the result, but this one still needs it kept.
	d.policyChanged = d.policyChanged || rules != d.rules
	if d.policyChanged {
		key = digest(key, d.t.ID)
	}
	ctx, unpin, err := d.Catalog.Pinned(ctx, d.HostID)
	if err != nil {
		return store.Image{}, err
	}
	defer unpin()
	result, err := put(ctx)
	if err != nil {
		return store.Image{}, err
	}
	return result, d.Catalog.SaveStep(ctx, d.t.Project, key, result)
}
