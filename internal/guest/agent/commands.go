package agent

import (
	"slices"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// Of the commands that have ended, the latest are remembered up to these
// limits. Detached ones are counted apart, so that a run of short commands does
// not push out the result of a long job.
const (
	keepEnded      = 128
	keepEndedBytes = 8 << 20
)

// commands is every command that runs or ended lately, oldest first.
type commands struct {
	workload *workload

	mu  sync.Mutex
	all []*command
}

func newCommands(w *workload) *commands { return &commands{workload: w} }

func (cs *commands) index(id string) int {
	return slices.IndexFunc(cs.all, func(c *command) bool { return c.ID == id })
}

// start runs a command unless one with this ID has been started.
func (cs *commands) start(id string, create guest.CommandCreate) (*command, error) {
	if err := create.Validate(); err != nil {
		return nil, err
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if i := cs.index(id); i >= 0 {
		if !slices.Equal(cs.all[i].Command.Command, create.Command) {
			return nil, api.Errorf(api.CodeInvalid, "this Idempotency-Key started a different command, %s: use a new key", id)
		}
		return cs.all[i], nil
	}
	c, err := startCommand(cs.workload, id, create)
	if err != nil {
		return nil, err
	}
	cs.all = append(cs.all, c)
	cs.dropOldest(c.Detached)
	return c, nil
}

// dropOldest never drops the workload, or a result that a reader is waiting for.
func (cs *commands) dropOldest(detached bool) {
	type ended struct {
		*command
		remains
	}
	var candidates []ended
	for _, c := range cs.all {
		if r := c.output.remains(); !r.endedAt.IsZero() && c.Detached == detached && c.ID != guest.WorkloadID {
			candidates = append(candidates, ended{c, r})
		}
	}
	slices.SortFunc(candidates, func(x, y ended) int { return y.endedAt.Compare(x.endedAt) })
	dropped := map[*command]bool{}
	var held int64
	for i, c := range candidates {
		held += c.bytes
		if (i >= keepEnded || held > keepEndedBytes) && !c.awaited {
			dropped[c.command] = true
		}
	}
	cs.all = slices.DeleteFunc(cs.all, func(c *command) bool { return dropped[c] })
}

func (cs *commands) find(id string) (*command, error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if i := cs.index(id); i >= 0 {
		return cs.all[i], nil
	}
	return nil, api.Errorf(api.CodeWrongState, "the guest has no command %q: it ended long ago, or the session was rolled back to before it", id)
}

func (cs *commands) remove(c *command) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.all = slices.DeleteFunc(cs.all, func(other *command) bool { return other == c })
	c.output.forgetReader()
	return c.signal("SIGKILL")
}

func (cs *commands) list() []guest.Command {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	described := make([]guest.Command, len(cs.all))
	for i, c := range cs.all {
		described[i] = c.describe()
	}
	return described
}

func (cs *commands) forgetReaders() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.all {
		c.output.forgetReader()
	}
}
