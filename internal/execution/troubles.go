package execution

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const waysOut = ": `cairn session resume --reboot` boots it from its disk, and `cairn restore --discard` rolls it back"

// troubleDetails has none of a guest's own words or numbers, so it changes only with the code.
var troubleDetails = map[api.TroubleCode]string{
	api.TroublePagerHung: "the host's pager, which serves its memory and disk, does not answer: " +
		"unless it recovers, hostd replaces it, and the session crashes and keeps its disk",
	api.TroubleStorageStalled:   "it is waiting for the store, or for space on the host's disk",
	api.TroubleVMMHung:          "its VMM does not answer" + waysOut,
	api.TroubleKernelPanicked:   "its kernel has panicked, as `cairn logs --console` shows" + waysOut,
	api.TroubleKernelHung:       "its kernel does not answer, or its network has been cut off from inside" + waysOut,
	api.TroubleAgentHung:        "its kernel answers, but its agent does not" + waysOut,
	api.TroubleMemoryFull:       "it has run out of memory, and its kernel has killed a process: use less, or a template with more memory_mib",
	api.TroubleDiskFull:         "its disk is full: remove some files, or use a template with more disk_mib",
	api.TroubleTooManyProcesses: "it has no room for more processes, as after a fork bomb: end the command with `cairn kill --signal KILL`",
}

// trouble describes a code. more may be nil.
func trouble(code api.TroubleCode, more error) api.Trouble {
	t := api.Trouble{Code: code, Detail: troubleDetails[code], Since: time.Now().UTC()}
	if more != nil {
		t.Detail += fmt.Sprintf(" (%.500s)", more.Error())
	}
	return t
}

// troubles is what is wrong with an execution, and what its observer has shown.
type troubles struct {
	mu           sync.Mutex
	found, shown []api.Trouble
}

func (t *troubles) set(found []api.Trouble) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.found = found
}

func (t *troubles) changed(pagerHung bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, changed := t.next(pagerHung)
	return changed
}

// next returns what should be shown. The caller holds mu.
func (t *troubles) next(pagerHung bool) (next []api.Trouble, changed bool) {
	if pagerHung {
		next = append(next, trouble(api.TroublePagerHung, nil))
	}
	next = append(next, t.found...)
	changed = len(next) != len(t.shown)
	for i := range next {
		if at := slices.IndexFunc(t.shown, func(shown api.Trouble) bool { return shown.Code == next[i].Code }); at >= 0 {
			next[i] = t.shown[at]
		} else {
			changed = true
		}
	}
	return next, changed
}

func (v *VM) showTroubles() {
	v.troubles.mu.Lock()
	defer v.troubles.mu.Unlock()
	next, changed := v.troubles.next(v.host.pagerHung.Load())
	if changed && v.observer.Show(next) == nil {
		v.troubles.shown = next
	}
}
