package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
)

const (
	// settleTime lets the host's kernel finish taking a VM apart before the next is timed.
	settleTime = 250 * time.Millisecond
	// learnTime is longer than hostd watches a first restore for its working set.
	learnTime = 4 * time.Second
	// standardPatience bounds each wait for the standard guest, which may be emulated twice over.
	standardPatience = 10 * time.Minute
)

// comparison times forks of the standard guest by turns with the bare VMM, on one host.
// It has its own template and checkpoint, and changes no other.
type comparison struct {
	*benchmark
	hostID       string
	samples      int
	checkpointID string
}

// compare fills in as much of report as it can measure.
func (c *comparison) compare(ctx context.Context, report *benchBare) error {
	c.bar.show("Booting the bare VMM's guest", 0, 0)
	hold, err := c.client.HoldBare(ctx)
	if err != nil {
		return err
	}
	defer hold.Close()

	c.bar.show("Building the same guest for Cairn", 0, 0)
	template, err := uninterrupted(ctx, func(ctx context.Context) (*api.Template, error) {
		return c.client.CreateTemplate(ctx, api.TemplateCreate{Naming: benchNaming, TemplateSpec: standardTemplate()}, nil)
	})
	if err != nil {
		return err
	}
	defer c.remove(ctx, "template", template.Meta, c.client.Templates.Delete)
	if _, err := c.client.WaitTemplate(ctx, template.ID); err != nil {
		return err
	}
	var checkpoint *api.Checkpoint
	if _, err := c.start(ctx, api.SessionCreate{TemplateID: template.ID}, func(s *api.Session) (err error) {
		checkpoint, err = uninterrupted(ctx, func(ctx context.Context) (*api.Checkpoint, error) {
			return c.client.Checkpoints.Create(ctx, api.CheckpointCreate{Naming: benchNaming, SessionID: s.ID})
		})
		return err
	}); err != nil {
		return err
	}
	defer c.remove(ctx, "checkpoint", checkpoint.Meta, c.client.Checkpoints.Purge)
	c.checkpointID = checkpoint.ID

	if err := c.warmUp(ctx); err != nil {
		return err
	}
	if report.Unpooled, err = c.byTurns(ctx, "Fork", func() error { return nil }, false); err != nil {
		return err
	}
	return c.comparePooled(ctx, report)
}

// standardTemplate runs a copy of cairn-guest, so that the server shares no pages with the agent.
func standardTemplate() api.TemplateSpec {
	return api.TemplateSpec{
		Image: api.ImageBuiltin, MemoryMiB: baseline.MemoryMiB, Env: map[string]string{benchBuildVariable: rand.Text()},
		Start: []string{"sh", "-c", `cp "$(command -v cairn-guest)" /bin/app && exec app ` + baseline.Args},
		Ready: &api.Ready{Port: baseline.Port, Path: baseline.RecordPath, Timeout: api.Duration(standardPatience.String())},
	}
}

// warmUp fills both sides' caches, and teaches hostd the checkpoint's working set.
func (c *comparison) warmUp(ctx context.Context) error {
	c.bar.show("Warming up", 0, 0)
	if _, err := c.client.RestoreBare(ctx); err != nil {
		return err
	}
	_, err := c.start(ctx, api.SessionCreate{CheckpointID: c.checkpointID}, func(*api.Session) error { return rest(ctx, learnTime) })
	return err
}

func (c *comparison) comparePooled(ctx context.Context, report *benchBare) error {
	hosts, err := c.client.Hosts(ctx)
	if err != nil {
		return err
	}
	// A pool is spread evenly, so this puts one VM on each.
	warm := min(api.MaxWarm, len(slices.DeleteFunc(hosts, func(h api.Host) bool { return !h.Up || h.State != api.HostActive })))
	if _, err := c.client.Checkpoints.Update(ctx, c.checkpointID, api.CheckpointUpdate{Warm: &warm}); err != nil {
		return err
	}
	var sizes []int64
	report.Pooled, err = c.byTurns(ctx, "Pooled fork", func() error {
		size, err := c.awaitPool(ctx)
		sizes = append(sizes, size)
		return err
	}, true)
	if err == nil {
		report.WaitingVMBytes = percentile(sizes, 50)
	}
	return err
}

// awaitPool returns the private memory of a VM, once one waits on this host.
func (c *comparison) awaitPool(ctx context.Context) (int64, error) {
	for deadline := time.Now().Add(standardPatience / 5); time.Now().Before(deadline); time.Sleep(settleTime) {
		waiting, err := c.client.WaitingVMs(ctx, c.checkpointID)
		if err != nil {
			return 0, err
		}
		if len(waiting.PrivateBytes) > 0 {
			return waiting.PrivateBytes[0], nil
		}
	}
	return 0, errors.New("no VM came to wait in a pool: see the host's limits, the project's quota and hostd's log")
}

// byTurns calls prepare before each sample of either side, so that neither is timed while a pool refills.
func (c *comparison) byTurns(ctx context.Context, what string, prepare func() error, pooled bool) (*benchRatio, error) {
	var forks []benchSample
	var bare []int64
	sides := []func() error{
		func() error {
			restored, err := c.client.RestoreBare(ctx)
			if err == nil {
				bare = append(bare, restored.Micros)
			}
			return err
		},
		func() error {
			fork, err := c.fork(ctx, pooled)
			forks = append(forks, fork)
			return err
		},
	}
	for round := range c.samples {
		c.bar.show(fmt.Sprintf("%s %d of %d", what, round+1, c.samples), 0, 0)
		for _, side := range sides {
			if err := prepare(); err != nil {
				return nil, err
			}
			time.Sleep(settleTime)
			if err := side(); err != nil {
				return nil, err
			}
		}
		slices.Reverse(sides)
	}
	r := &benchRatio{Fork: summarize(forks), Bare: spreadOf(bare)}
	r.Ratio = r.Fork.P50 / r.Bare.P50
	return r, nil
}

func (c *comparison) fork(ctx context.Context, pooled bool) (benchSample, error) {
	var stats *api.SessionStats
	took, err := c.start(ctx, api.SessionCreate{CheckpointID: c.checkpointID}, func(s *api.Session) (err error) {
		stats, err = c.client.SessionStats(ctx, s.ID)
		return err
	})
	if err != nil {
		return benchSample{}, err
	}
	if pooled && !slices.ContainsFunc(stats.Stages, func(s api.Stage) bool { return s.Name == "pool" }) {
		return benchSample{}, errors.New("a fork did not take the VM that was waiting: see hostd's log")
	}
	sample := benchSample{stats.Stages, stats.MemoryReadBytes + stats.DiskReadBytes}
	sample.add("response", max(0, took-sample.total()))
	return sample, nil
}

// start times a new session until it has answered, lends it to use, and removes it.
func (c *comparison) start(ctx context.Context, create api.SessionCreate, use func(*api.Session) error) (time.Duration, error) {
	create.Naming, create.HostID, create.PolicyID = benchNaming, c.hostID, new("")
	create.Limits = api.Limits{TTL: api.Duration(time.Hour.String()), OnDestroy: api.OnDestroyPurge}
	asking, cancel := context.WithTimeout(ctx, standardPatience)
	defer cancel()
	began := time.Now()
	s, err := uninterrupted(ctx, func(ctx context.Context) (*api.Session, error) { return c.client.Sessions.Create(ctx, create) })
	if err != nil {
		return 0, err
	}
	defer c.remove(ctx, "session", s.Meta, c.client.Sessions.Purge)
	var record bytes.Buffer
	if _, err := c.client.Fetch(asking, s.ID, baseline.Port, baseline.RecordPath, &record); err != nil {
		return 0, err
	}
	took := time.Since(began)
	if err := baseline.CheckRecord(record.Bytes(), baseline.Seed); err != nil {
		return 0, err
	}
	return took, use(s)
}

func rest(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
