package lifecycle

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// watcher finds out what is wrong with one execution. A guest that is well
// costs it one small control call at each look, which is not activity.
type watcher struct {
	*Manager
	e *execution
	// vitals is the agent's latest report, and the times are when it last had each of those bits.
	vitals                      guest.Vitals
	outOfMemory, outOfProcesses time.Time
	// tooOld is why the agent gives no report.
	tooOld error
}

// watch returns when the execution ends.
func (m *Manager) watch(e *execution, sessionID string) {
	// A guest chooses its troubles, so it must not choose how often etcd is written.
	writes := rate.NewLimiter(rate.Every(vmm.HangTimeout), 6)
	w := &watcher{Manager: m, e: e}
	for ticks := time.Tick(vmm.HangTimeout / 4); ; {
		select {
		case <-e.ctx.Done():
			return
		case <-ticks:
		}
		w.look()
		if e.troubles.changed(m.pagerHung.Load()) && writes.Allow() {
			m.showTroubles(sessionID, e)
		}
	}
}

func (w *watcher) look() {
	e := w.e
	// A guest that is paused for a capture is silent, for however long that takes.
	holds := e.holds.Load()
	if e.held.Load() || w.pagerHung.Load() {
		return
	}
	var found []catalog.Trouble
	if err := w.awaitAnswer(); errors.Is(err, errGuestHung) {
		found = append(found, w.diagnose())
	} else if err != nil {
		found = append(found, trouble(api.TroubleStorageStalled, err))
	}
	if e.ctx.Err() != nil || len(found) > 0 && (e.holds.Load() != holds || w.pagerHung.Load()) {
		return
	}
	if len(found) == 0 || found[0].Code == api.TroubleStorageStalled {
		e.silences.Store(0)
	} else {
		e.silences.Add(1)
	}
	// A kill or a refused fork is over in an instant, and is shown for long enough to be seen.
	shownFor := 5 * vmm.HangTimeout
	if time.Since(w.outOfMemory) < shownFor {
		found = append(found, trouble(api.TroubleMemoryFull, nil))
	}
	if time.Since(w.outOfProcesses) < shownFor {
		found = append(found, trouble(api.TroubleTooManyProcesses, nil))
	}
	if w.vitals&guest.OutOfDisk != 0 {
		found = append(found, trouble(api.TroubleDiskFull, nil))
	}
	e.troubles.set(found)
}

// awaitAnswer gives the agent half of the hang time-out, however it fails.
func (w *watcher) awaitAnswer() error {
	ctx, cancel := w.e.machine.Patient(w.e.ctx, vmm.HangTimeout/2, errGuestHung)
	defer cancel()
	for w.ask(ctx) != nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(vmm.HangTimeout / 20):
		}
	}
	return nil
}

func (w *watcher) ask(ctx context.Context) error {
	err := w.e.need(ctx, guest.CanReportVitals)
	if api.HasCode(err, api.CodeIncompatible) {
		w.tooOld = err
		_, err = w.e.agent.Abilities(ctx)
		return err
	}
	if err != nil {
		return err
	}
	vitals, err := w.e.agent.Vitals(ctx)
	if err != nil {
		return err
	}
	w.vitals = vitals
	if vitals&guest.OutOfMemory != 0 {
		w.outOfMemory = time.Now()
	}
	if vitals&guest.OutOfProcesses != 0 {
		w.outOfProcesses = time.Now()
	}
	return nil
}

// diagnose finds the outermost part that does not answer.
func (w *watcher) diagnose() catalog.Trouble {
	e := w.e
	if e.machine.Panicked() {
		return trouble(api.TroubleKernelPanicked, nil)
	}
	ctx, cancel := e.machine.Patient(e.ctx, vmm.HangTimeout/10, errGuestHung)
	defer cancel()
	// The guest's kernel accepts a connection without the agent's help.
	if line, err := e.agent.Dial(ctx); err == nil {
		line.Close()
		return trouble(api.TroubleAgentHung, w.tooOld)
	}
	// A VMM takes one connection at a time, which a capture may have.
	if !e.held.Load() && errors.Is(e.machine.Ping(e.ctx), vmm.ErrHung) {
		return trouble(api.TroubleVMMHung, nil)
	}
	return trouble(api.TroubleKernelHung, w.tooOld)
}

// need fails, and names the template to build again, if the guest's agent lacks an ability.
func (e *execution) need(ctx context.Context, ability guest.Ability) error {
	return e.agent.Need(ctx, ability, e.template())
}
