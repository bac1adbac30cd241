package execution

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	keepSamples = 120
	// sampleGap is the least time between samples, however often they are asked for.
	sampleGap = time.Second
	// firstSpan is how long the processors are watched for the first sample.
	firstSpan = 200 * time.Millisecond
)

// usageHistory grows only on request, so a guest that nobody asks about is left alone.
type usageHistory struct {
	mu      sync.Mutex
	samples []api.Usage
	latest  guest.Usage
}

func (h *usageHistory) read() ([]api.Usage, guest.Usage) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples), h.latest
}

func (h *usageHistory) add(before, now guest.Usage, cpus int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if fresh(h.samples) {
		return // another caller came first
	}
	busy := float64(now.BusyTicks-before.BusyTicks) / float64(max(1, now.Ticks-before.Ticks))
	h.latest = now
	h.samples = append(h.samples[max(0, len(h.samples)+1-keepSamples):], api.Usage{
		At: time.Now().UTC(), CPUs: cpus, CPUPercent: 100 * min(max(busy, 0), 1),
		MemoryUsedBytes: now.MemoryUsed, MemoryCacheBytes: now.MemoryCache, MemoryBytes: now.Memory,
		DiskUsedBytes: now.DiskUsed, DiskBytes: now.Disk,
	})
}

func fresh(samples []api.Usage) bool {
	return len(samples) > 0 && time.Since(samples[len(samples)-1].At).Abs() < sampleGap
}

// Usage implements Guest.
func (v *VM) Usage(ctx context.Context) ([]api.Usage, error) {
	samples, before := v.usage.read()
	if fresh(samples) || v.paused.Load() {
		return samples, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, agentTimeout, api.Errorf(api.CodeGuestFailed, "the guest's agent did not answer within %s", agentTimeout))
	defer cancel()
	err := v.WithAgent(ctx, func(ctx context.Context, agent *guest.Client) (err error) {
		if err := agent.Need(ctx, guest.CanReportUsage, v.observer.Template()); err != nil {
			return err
		}
		if len(samples) == 0 {
			if before, err = agent.Usage(ctx); err != nil {
				return err
			}
			time.Sleep(firstSpan)
		}
		now, err := agent.Usage(ctx)
		if err == nil {
			v.usage.add(before, now, v.from.VCPUs)
		}
		return err
	})
	samples, _ = v.usage.read()
	return samples, err
}
