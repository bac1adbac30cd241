package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// memory is the set of intents whose effects an agent knows of. It rewinds with
// the agent, and is never changed in place.
type memory map[string]bool

// doubtOver comes before an intent whose outcome the agent was told is unknown.
const doubtOver = "doubt over "

// haveRead comes before the ID of an action whose answer the agent read to its end.
const haveRead = "read "

func (m memory) with(intent string) memory {
	next := memory{intent: true}
	maps.Copy(next, m)
	return next
}

// attempt is one request, with what the model knew when it was made.
type attempt struct {
	intent string
	// family is empty for a write under a declared key, which needs no memory.
	family string
	knew   memory
	// stale is true if the execution had already been replaced.
	stale bool
	// again marks a deliberate repeat. Upstream turns those down, so that each intent has one effect.
	again bool

	// status is upstream's answer. With 0 it hangs up.
	status int
	// during runs at upstream, between the effect and the answer.
	during func()
	// barred is set when an operator has made sure that it will never take effect.
	barred bool
}

// model plays upstream, and judges each effect by the promise alone. It knows
// nothing of the ledger's rules.
type model struct {
	world

	mu       sync.Mutex
	attempts []*attempt
	effects  map[string]bool
	resolved map[string]bool
	byFamily map[string][]string
	// readAs has, for an intent, the action whose answer some agent read.
	readAs map[string]string
}

// judge checks a reply to an agent against the answers that it has read, and
// returns what it knows now.
func (m *model) judge(intent string, knows memory, r reply) memory {
	id := r.header.Get(api.HeaderAction)
	if r.String() == replayed && knows[haveRead+id] {
		m.t.Errorf("lost write: a deliberate repeat of %s got the answer that the agent had already read", intent)
	}
	if r.String() == held {
		for _, action := range r.refusal().Actions {
			if knows[haveRead+action.ID] {
				m.t.Errorf("needless hold: %s was held by %s, whose answer the agent had read", intent, action.Operation)
			}
		}
	}
	if r.status != http.StatusOK {
		return knows
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readAs[intent] = id
	return knows.with(haveRead + id)
}

// latestRead returns the last effect in a family whose answer an agent has read.
func (m *model) latestRead(family string, knows memory) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, intent := range slices.Backward(m.byFamily[family]) {
		if knows[haveRead+m.readAs[intent]] {
			return intent, true
		}
	}
	return "", false
}

func (m *model) register(a *attempt) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attempts = append(m.attempts, a)
	return len(m.attempts) - 1
}

func (m *model) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var n int
	must(fmt.Sscan(r.Header.Get("X-Request-Id"), &n))
	a := m.act(n)
	if a.during != nil {
		a.during()
	}
	if a.status == 0 {
		panic(http.ErrAbortHandler)
	}
	out.WriteHeader(a.status)
	_, _ = io.WriteString(out, "done "+a.intent)
}

func (m *model) act(n int) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.attempts[n]
	if a.barred || a.status == http.StatusTooManyRequests {
		return a
	}
	if m.effects[a.intent] {
		m.t.Errorf("duplicate: %s took effect twice", a.intent)
	}
	if a.stale {
		m.t.Errorf("fence broken: %s came from a replaced execution", a.intent)
	}
	for _, earlier := range m.byFamily[a.family] {
		// An agent that was told of a doubt is in the hands of the operator who ends it.
		if aware := a.knew[earlier] || a.knew[doubtOver+earlier] && m.resolved[earlier]; a.family != "" && !aware {
			m.t.Errorf("duplicate in other words: %s was sent by an agent unaware of %s", a.intent, earlier)
			break
		}
	}
	m.effects[a.intent], m.byFamily[a.family] = true, append(m.byFamily[a.family], a.intent)
	return a
}

// oldestUnknown returns the first effect in a family that an agent does not know of.
func (m *model) oldestUnknown(family string, knows memory) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, intent := range m.byFamily[family] {
		if !knows[intent] {
			return intent, true
		}
	}
	return "", false
}

// investigate is an operator's look at upstream, which also stops whatever a
// dead host still has on the wire.
func (m *model) investigate(action api.Action) api.ActionResolve {
	m.mu.Lock()
	defer m.mu.Unlock()
	intent := action.Operation
	for _, a := range m.attempts {
		a.barred = a.barred || a.intent == intent
	}
	if first := m.readAs[intent]; !m.effects[intent] || first != "" && first != action.ID {
		return api.ActionResolve{}
	}
	m.resolved[intent] = true
	return api.ActionResolve{Happened: true, Response: &api.Response{Status: http.StatusOK, Body: []byte("done " + intent)}}
}

func (m *model) count() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.effects)
}

// audit checks that the ledger's done actions are exactly the effects.
func (m *model) audit(actions []api.Action) {
	m.mu.Lock()
	defer m.mu.Unlock()
	unrecorded := maps.Clone(m.effects)
	for _, action := range actions {
		if action.State != api.ActionVoid && (action.State != api.ActionDone || !unrecorded[action.Operation]) {
			m.t.Errorf("false record: %s is %s", action.Operation, action.State)
		}
		if action.State == api.ActionDone {
			delete(unrecorded, action.Operation)
		}
	}
	if len(unrecorded) > 0 {
		m.t.Errorf("lost records: %s", strings.TrimPrefix(fmt.Sprint(unrecorded), "map"))
	}
}
