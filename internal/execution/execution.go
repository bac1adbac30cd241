// Package execution runs the VMs of one host: it starts, captures, stops and
// adopts them, and watches their health. It knows of no session, project or record.
//
// Host and VM are the real thing. Package session uses them only through the
// interfaces in this file, so that its tests can stand a model in for them.
package execution

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A Runner has the executions of one host.
type Runner interface {
	Holder
	// Reserve returns a slot, which the caller must launch or release.
	Reserve() Slot
	// Adopt takes over the VM that an earlier hostd started from a snapshot. It
	// fails with vmm.ErrExited if that VM runs no more.
	Adopt(ctx context.Context, id string, from snapshot.Snapshot, attach Attach) (Execution, error)
	// List returns the ID of every execution of which anything is left.
	List(ctx context.Context) ([]string, error)
	// Find returns what is left of an execution that this process does not run.
	Find(id string) (Remains, error)
	// AwaitPager gives a pager that has died or hung the time to be replaced.
	AwaitPager(ctx context.Context)
}

// A Slot is the part of an execution that is the same for any guest, and its ID.
type Slot interface {
	ID() string
	// Launch restores or boots a VM, and shakes hands with its guest agent, which
	// thaws the workload. If it fails, it leaves nothing, of the slot either.
	Launch(ctx context.Context, l Launch) (Execution, error)
	Release()
}

// Remains is an execution's files, which outlast its VMM.
type Remains interface {
	// Explain adds to err what the pager and the console know about a failure.
	Explain(ctx context.Context, err error) error
	// ConsolePath is the file with the guest's serial log.
	ConsolePath() string
	// Salvage ends the VMM and stores its disk, which started as base.
	Salvage(ctx context.Context, base store.Image) (store.Image, error)
	// Remove ends the VMM, and discards all that has not been stored.
	Remove()
}

// An Execution is one VM with its network, its guest agent and its way out.
type Execution interface {
	Remains
	Guest
	ID() string
	// Context ends with the VMM or with hostd, and its cause says which.
	Context() context.Context

	// Wake runs the template's on_restore or, after a boot, starts its workload.
	// It calls env only if there is something to run.
	Wake(ctx context.Context, env func() (map[string]string, error)) error
	// Serve opens the gateway, and begins to watch the guest.
	Serve(Observer)
	Activity() *Activity
	// LastRequest is when the guest last used the gateway.
	LastRequest() time.Time
	// Progress asks the guest how far its workload has got, which is not activity.
	Progress(ctx context.Context) Progress
	// LearnWorkingSet stores what the guest has touched so far. Its later snapshots carry that.
	LearnWorkingSet() (store.Image, error)

	// Pause freezes the workload, pauses the VM and seals its state. If it fails,
	// the execution runs on. A step that has begun is not interrupted, so it takes no context.
	Pause() (Capture, error)
	// Prevents reports whether it is the VM that made a capture fail with err, or
	// its wait for space on the host's disk. Then only stopping it can help.
	Prevents(ctx context.Context, err error) bool
	// Sync asks the guest to write out its files. It fails if they cannot reach the store.
	Sync(ctx context.Context) error
	// StoreDisk stores the disk as a loss of power would now leave it.
	StoreDisk(ctx context.Context) error

	// Fence keeps the VM paused until ctx ends, which is not taken for a hang. Pause fails meanwhile.
	Fence(ctx context.Context)
	// Interrupt ends Context with cause, and so the calls under way.
	Interrupt(cause error)
	// Halt is Interrupt, and also ends the VMM and its network. The Remains stay.
	Halt(cause error)
}

// A Capture is an execution's state at one instant. The VM stays paused until Resume or Halt.
type Capture interface {
	// Resume lets the workload run on. If the guest does not answer at once, Resume
	// goes on trying in the background, and until then no command starts.
	Resume()
	// Store puts the state in the store. The caller must hold a pin until it has recorded it.
	Store(ctx context.Context) (snapshot.Captured, error)
	// Hold leaves the state with the Holder, and describes all but its images. If it fails, Store still works.
	// Either way, the caller must release name in the end.
	Hold(ctx context.Context, name string) (snapshot.Captured, error)
	// Unstored returns the latest stored images, and the size of what has changed since.
	Unstored(ctx context.Context) (snapshot.Images, int64, error)
	// Abandon frees a capture that will not be recorded. The next one includes its changes.
	Abandon()
}

// Guest is what users can ask of a running guest. Each call ends if the execution does.
type Guest interface {
	// StartCommand starts a command, with env under its own variables. sent is
	// false if the guest cannot have heard of it.
	StartCommand(ctx context.Context, id string, create api.CommandCreate, env map[string]string) (_ api.Command, sent bool, _ error)
	// CopyIn unpacks an archive, which passes through hostd unread.
	CopyIn(ctx context.Context, to api.CopyTarget, archive io.Reader) (api.Copy, error)
	// CopyOut calls receive with an archive of a path, and with how many bytes the guest says that its files hold.
	CopyOut(ctx context.Context, from string, receive func(archive io.Reader, size int64)) error
	// WithFiles calls do with the guest's files, unless its agent is too old for that.
	WithFiles(ctx context.Context, do func(context.Context, guest.Files) error) error
	// Usage takes a sample, unless the latest is fresh, and returns those kept, oldest first.
	Usage(ctx context.Context) ([]api.Usage, error)
	// WithAgent makes any other call on the guest agent.
	WithAgent(ctx context.Context, call func(context.Context, *guest.Client) error) error
	// Stats says how much of its snapshot the guest has read.
	Stats(ctx context.Context) (api.SessionStats, error)
}

// An Observer hears how an execution fares once it serves.
type Observer struct {
	// Changed is called when the VM has exited, and when it has become idle.
	Changed func()
	// Troubles is what has been shown so far, and Show replaces it.
	Troubles []api.Trouble
	Show     func([]api.Trouble) error
	// Template names the template to build again, if the guest agent is too old for something.
	Template func() string
}

// Attach puts a gateway, still closed, on the sockets that receive all of a guest's traffic.
type Attach func(tcp net.Listener, dns net.PacketConn, in *network.Namespace) (Port, error)

// Port is an execution's end of the gateway. gateway.Port describes each method.
type Port interface {
	Open()
	Close()
	Settle(ctx context.Context)
	Freeze()
	Thaw()
	Marks(ctx context.Context) (json.RawMessage, error)
	LastActive() time.Time
}

// Stop ends an execution, and discards all that it had not stored.
func Stop(e Execution, cause error) {
	e.Halt(cause)
	e.Remove()
}

// Discard stops an execution that never served, and returns cause with what explains it.
func Discard(ctx context.Context, e Execution, cause error) error {
	cause = guestFailed(e.Explain(ctx, cause))
	Stop(e, cause)
	return cause
}
