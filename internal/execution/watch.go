package execution

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// watcher finds out what is wrong with one execution. A guest that is well
// costs it one small control call at each look, which is not activity.
type watcher struct {
	vm *VM
	// vitals is the agent's latest report, and the times are when it last had each of those bits.
	vitals                      guest.Vitals
	outOfMemory, outOfProcesses time.Time
	// tooOld is why the agent gives no report.
	tooOld error
}

// watch returns when the execution ends.
func (v *VM) watch() {
	// A guest chooses its troubles, so it must not choose how often etcd is written.
	writes := rate.NewLimiter(rate.Every(vmm.HangTimeout), 6)
	w := &watcher{vm: v}
	for ticks := time.Tick(vmm.HangTimeout / 4); ; {
		select {
		case <-v.ctx.Done():
			return
		case <-ticks:
		}
		w.look()
		if v.troubles.changed(v.host.pagerHung.Load()) && writes.Allow() {
			v.showTroubles()
		}
	}
}

func (w *watcher) look() {
	v := w.vm
	// A guest that is paused for a capture is silent, for however long that takes.
	pauses := v.pauses.Load()
	if v.paused.Load() || v.host.pagerHung.Load() {
		return
	}
	var found []api.Trouble
	if err := w.awaitAnswer(); errors.Is(err, errGuestHung) {
		found = append(found, w.diagnose())
	} else if err != nil {
		found = append(found, trouble(api.TroubleStorageStalled, err))
	}
	if v.ctx.Err() != nil || len(found) > 0 && (v.pauses.Load() != pauses || v.host.pagerHung.Load()) {
		return
	}
	if len(found) == 0 || found[0].Code == api.TroubleStorageStalled {
		v.silences.Store(0)
	} else {
		v.silences.Add(1)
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
	v.troubles.set(found)
}

// awaitAnswer gives the agent half of the hang time-out, however it fails.
func (w *watcher) awaitAnswer() error {
	ctx, cancel := w.vm.machine.Patient(w.vm.ctx, vmm.HangTimeout/2, errGuestHung)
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
	err := w.vm.Agent.Need(ctx, guest.CanReportVitals, w.vm.observer.Template())
	if api.HasCode(err, api.CodeIncompatible) {
		w.tooOld = err
		_, err = w.vm.Agent.Abilities(ctx)
		return err
	}
	if err != nil {
		return err
	}
	vitals, err := w.vm.Agent.Vitals(ctx)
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
func (w *watcher) diagnose() api.Trouble {
	v := w.vm
	if v.machine.Panicked() {
		return trouble(api.TroubleKernelPanicked, nil)
	}
	ctx, cancel := v.machine.Patient(v.ctx, vmm.HangTimeout/10, errGuestHung)
	defer cancel()
	// The guest's kernel accepts a connection without the agent's help.
	if line, err := v.Agent.Dial(ctx); err == nil {
		line.Close()
		return trouble(api.TroubleAgentHung, w.tooOld)
	}
	// A VMM takes one connection at a time, which a capture may have.
	if !v.paused.Load() && errors.Is(v.machine.Ping(v.ctx), vmm.ErrHung) {
		return trouble(api.TroubleVMMHung, nil)
	}
	return trouble(api.TroubleKernelHung, w.tooOld)
}
