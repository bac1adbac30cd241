package build

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// progressInterval bounds the writes to etcd that one build makes.
const progressInterval = 500 * time.Millisecond

// buildProgress copies a build's latest state to its template's record, where
// every host can read it. It never holds the build up.
type buildProgress struct {
	latest atomic.Pointer[catalog.BuildProgress]
	// stop returns once nothing more will be written.
	stop func()

	mu     sync.Mutex
	stage  api.BuildStage
	stages *metrics.Stages
}

func (p *buildProgress) set(now catalog.BuildProgress) {
	p.latest.Store(&now)
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Stage != p.stage {
		p.stages.Done(string(p.stage))
		p.stage = now.Stage
	}
}

func (p *buildProgress) current() api.BuildStage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stage
}

// finish stops publishing, and returns the time in each stage.
func (p *buildProgress) finish() []catalog.Stage {
	p.stop()
	p.enter("")
	return catalog.StagesOf(p.stages.List())
}

func (p *buildProgress) enter(stage api.BuildStage) { p.set(catalog.BuildProgress{Stage: stage}) }

func (b *Builder) publishProgress(ctx context.Context, template catalog.Meta) *buildProgress {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	p := &buildProgress{stop: func() { cancel(); <-stopped }, stage: api.StageResolving, stages: metrics.Begin("build")}
	go func() {
		defer close(stopped)
		for ticks := time.Tick(progressInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if now := p.latest.Swap(nil); now != nil {
				// If this fails, the build's last write reports the cause.
				_, _ = b.Catalog.Templates.Update(ctx, template.Project, template.ID, func(t *catalog.Template) error {
					t.Progress = now
					return nil
				})
			}
		}
	}()
	return p
}
