package execution

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// freezeCost is the processor time that a freeze and a thaw may cost a workload, each of whose threads they wake.
const freezeCost = 20 * time.Millisecond

// Progress is how far a workload had got at one time. Its memory cannot tell, since a
// kernel always changes some. But a workload takes processor time for all that it does,
// its writes to the disk included, and all else comes by way of hostd.
type Progress struct {
	// At is zero if the guest could not say.
	At  time.Time
	CPU time.Duration
	// Used is when a command, a file call, a connection or an outside request was last under way.
	Used time.Time
}

// Since reports whether anything may have happened since an earlier Progress.
func (p Progress) Since(earlier Progress) bool {
	return p.At.IsZero() || earlier.At.IsZero() || p.CPU != earlier.CPU || !p.Used.Before(earlier.At)
}

// Through returns what a capture holds, given the Progress before it, which is p, and after.
func (p Progress) Through(after Progress) Progress {
	if !after.At.IsZero() && after.CPU-p.CPU <= freezeCost {
		p.CPU = after.CPU
	}
	return p
}

// Progress implements Execution. An agent of any release can answer it.
func (v *VM) Progress(ctx context.Context) Progress {
	p := Progress{At: time.Now()}
	ctx, cancel := context.WithTimeout(ctx, vmm.HangTimeout/12)
	defer cancel()
	now, err := v.Agent.Activity(ctx)
	if err != nil {
		return Progress{}
	}
	p.CPU, p.Used = now.CPU, v.port.LastActive()
	if used := v.activity.LastUsed(); used.After(p.Used) {
		p.Used = used
	}
	return p
}
