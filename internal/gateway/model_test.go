package gateway_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// memory is the set of intents whose effects an agent knows of. It rewinds with
// the agent, and is never changed in place.
type memory map[string]bool

// doubtOver comes before an intent whose outcome the agent was told is unknown.
const doubtOver = "doubt over "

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
func (m *model) investigate(intent string) api.ActionResolve {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.attempts {
		a.barred = a.barred || a.intent == intent
	}
	if !m.effects[intent] {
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
