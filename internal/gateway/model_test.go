package gateway_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// model keeps upstream's books, and judges each effect by the promise alone. It knows
// nothing of how the ledger decides.
type model struct {
	world
	operator *ledger.Ledger

	mu       sync.Mutex
	attempts []*attempt
	// effects has the intent of each action that must be done.
	effects  map[string]bool
	resolved map[string]bool
	byLane   map[string][]*attempt
	// readAs has, for an intent, the action whose answer some agent read.
	readAs map[string]string

	// claims has each execution's latest action for a tunnel, among those of
	// its family that have been listed.
	claims map[string]string
	listed map[string]int
	// interrupted has the actions for tunnels that may hold even an agent that read every answer.
	interrupted map[string]bool
	// diary has what the agents did, to explain a failure.
	diary []string
}

const clock = "15:04:05.000000"

func newModel(w world) *model {
	return &model{
		world: w, operator: w.Operator(), effects: map[string]bool{}, resolved: map[string]bool{}, byLane: map[string][]*attempt{},
		readAs: map[string]string{}, claims: map[string]string{}, listed: map[string]int{}, interrupted: map[string]bool{},
	}
}

func (m *model) note(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.diary = append(m.diary, time.Now().UTC().Format(clock)+" "+fmt.Sprintf(format, args...))
}

func (m *model) register(a *attempt) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attempts = append(m.attempts, a)
	return len(m.attempts) - 1
}

// act judges an attempt that has reached upstream.
func (m *model) act(n int) *attempt {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.attempts[n]
	effect := a.intent
	if a.via == overTunnel {
		effect = m.latestClaim(a.guest.Session)
	}
	switch {
	case effect == "":
		m.t.Errorf("unrecorded traffic: %s reached the server with no action", a.intent)
		return a
	case a.barred || a.declined():
		return a
	case a.via == overTunnel:
		a.action = effect
		m.interrupted[effect] = m.interrupted[effect] || a.fate == fateHungUp || a.during != nil
	case m.effects[effect]:
		m.t.Errorf("duplicate: %s took effect twice", a.intent)
	}
	if a.contest != nil {
		a.contest.admit(m.t, a)
	}
	if a.stale {
		m.t.Errorf("epoch ignored: %s came from a replaced execution", a.intent)
	}
	for i, earlier := range m.byLane[a.lane] {
		if a.lane != "" && !m.mayFollow(a, earlier, i) {
			m.t.Errorf("duplicate in other words: %s was sent by an agent unaware of %s", a.intent, earlier.intent)
			break
		}
	}
	m.effects[effect], m.byLane[a.lane] = true, append(m.byLane[a.lane], a)
	return a
}

// mayFollow reports whether a may take effect after earlier, the ith on its lane.
func (m *model) mayFollow(a, earlier *attempt, i int) bool {
	switch {
	case a.knew[earlier.intent], a.knew[earlier.action]:
		return true
	case a.via == overTunnel && i >= a.since && earlier.knew[a.action]:
		return true // an open connection is not held by those who have had its action waived
	}
	// An agent that was told of a doubt may do other things, and the same once an operator has ended it.
	return a.knew[doubtOver+earlier.intent] && (a.via != earlier.via || m.resolved[earlier.intent])
}

// latestClaim asks the ledger for an execution's latest action for a tunnel. The caller holds mu.
func (m *model) latestClaim(s *catalog.Session) string {
	for more := true; more; {
		// A family's cursor counts the actions before it.
		page := must(m.operator.List(context.Background(), m.Project, ledger.Filter{FamilyID: s.FamilyID}, strconv.Itoa(m.listed[s.FamilyID])))
		for _, action := range page.Items {
			if action.Method == api.MethodConnect {
				m.claims[action.ExecutionID] = action.ID
			}
		}
		m.listed[s.FamilyID] += len(page.Items)
		more = page.NextCursor != ""
	}
	return m.claims[s.ExecutionID]
}

// conclude returns what an agent knows once it has stopped waiting for a statement.
func (m *model) conclude(a *attempt, answered bool) memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	a.barred = true // a dead host may still have it on the wire
	switch {
	case a.action != "" && answered:
		return a.knew.with(a.intent, haveRead+a.action)
	case a.action != "" && (a.fate == fateHungUp || a.fate == fateAbandoned):
		return a.knew.with(a.intent) // a guard promises nothing when either end breaks the connection
	}
	return a.knew
}

// interrupt notes that an execution has lost its host, perhaps in mid-exchange.
func (m *model) interrupt(s *catalog.Session) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interrupted[m.claims[s.ExecutionID]] = true
}

// judge checks a reply to an agent against the answers that it has read, and
// returns what it knows now.
func (m *model) judge(intent string, knows memory, got heard) memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range got.actions {
		switch read := knows[haveRead+id]; {
		case read && got.verdict == wasReplayed:
			m.t.Errorf("lost write: a deliberate repeat of %s got the answer that the agent had already read", intent)
		case read && got.verdict == wasHeld && !m.interrupted[id]:
			m.t.Errorf("needless hold: %s was held by %s, whose answer the agent had read", intent, id)
		}
	}
	if got.verdict != wasSent && got.verdict != wasReplayed {
		return knows
	}
	m.readAs[intent] = got.actions[0]
	return knows.with(haveRead + got.actions[0])
}

// latestRead returns a protocol's last effect on a lane whose answer an agent has read.
func (m *model) latestRead(lane string, via protocol, knows memory) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range slices.Backward(m.byLane[lane]) {
		if a.via == via && knows[haveRead+m.readAs[a.intent]] {
			return a.intent, true
		}
	}
	return "", false
}

// oldestUnknown returns a protocol's first effect on a lane that an agent does not know of.
func (m *model) oldestUnknown(lane string, via protocol, knows memory) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.byLane[lane] {
		if a.via == via && !knows[a.intent] {
			return a.intent, true
		}
	}
	return "", false
}

// investigate is an operator's look at upstream, which also stops whatever a
// dead host still has on the wire.
func (m *model) investigate(action api.Action) api.ActionResolve {
	m.mu.Lock()
	defer m.mu.Unlock()
	intent := intentOf(action)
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

func (m *model) effectsOn(lane string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.byLane[lane])
}

// audit checks that the ledger's done actions are exactly the effects, but that a
// tunnel's may have been claimed for bytes that never left.
func (m *model) audit(actions []api.Action) {
	m.mu.Lock()
	defer m.mu.Unlock()
	unrecorded := maps.Clone(m.effects)
	for _, action := range actions {
		intent, done := intentOf(action), action.State == api.ActionDone
		if action.State != api.ActionVoid && (!done || !unrecorded[intent] && action.Method != api.MethodConnect) {
			m.t.Errorf("false record: %s is %s", intent, action.State)
		}
		if done {
			delete(unrecorded, intent)
		}
	}
	if len(unrecorded) > 0 {
		m.t.Errorf("lost records: %v", slices.Sorted(maps.Keys(unrecorded)))
	}
}
