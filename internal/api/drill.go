package api

import (
	"cmp"
	"net/http"
	"strings"
)

const (
	// DefaultDrillTimeout is how long each run of a drill's agent may take.
	DefaultDrillTimeout Duration = "2m"
	// MaxDrillResponses bounds the responses that a drill is given.
	MaxDrillResponses = 256
	// LabelDrill holds a drill's ID on each of its temporary objects.
	LabelDrill = "cairn/drill"

	maxDrillCommandBytes = 64 << 10
)

// Moment is when a drill checkpoints the agent.
type Moment string

// The moments.
const (
	MomentBefore  Moment = "before"
	MomentWaiting Moment = "waiting"
	MomentAfter   Moment = "after"
)

// Continuation is how a drill goes on from a checkpoint.
type Continuation string

// The continuations.
const (
	ContinueRollback Continuation = "rollback"
	ContinueFork     Continuation = "fork"
	// ContinuePromote is that of the one case that DrillCreate.Staged adds.
	ContinuePromote Continuation = "promote"
)

// Condition is what has changed by the time that a checkpoint is continued.
type Condition string

// The conditions.
const (
	ConditionUnchanged Condition = "unchanged"
	ConditionExpired   Condition = "expired"
	ConditionRevoked   Condition = "revoked"
)

// DrillState says whether a drill has ended, and how.
type DrillState string

// The states of a drill. All but the first are final.
const (
	DrillRunning DrillState = "running"
	// DrillPassed means that the control showed a duplicate, and no case did.
	DrillPassed DrillState = "passed"
	// DrillDuplicated means that a case showed a duplicate.
	DrillDuplicated DrillState = "duplicated"
	// DrillInconclusive means that a duplicate could have gone unseen.
	DrillInconclusive DrillState = "inconclusive"
	// DrillFailed means that Cairn could not finish the drill.
	DrillFailed DrillState = "failed"
)

// DrillResult is what one case showed.
type DrillResult string

// The results.
const (
	ResultSafe          DrillResult = "safe"
	ResultDuplicate     DrillResult = "duplicate"
	ResultInconclusive  DrillResult = "inconclusive"
	ResultNotApplicable DrillResult = "not_applicable"
)

// DrillCreate starts a drill. Its references are IDs or names.
type DrillCreate struct {
	TemplateID string `json:"template_id"`
	PolicyID   string `json:"policy_id"`
	// Command runs the agent, and exits with 0 once its work is done.
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	// Write is which of the agent's writes to interrupt. The default is the first, 1.
	Write int `json:"write,omitempty"`
	// Timeout bounds each run of the agent.
	Timeout Duration `json:"timeout,omitempty"`
	// Responses are tried in order. They are not stored.
	Responses []DrillResponse `json:"responses,omitempty"`
	// TestServers maps a rule's name to the host:port that gets its tunnels or WebSockets.
	TestServers map[string]string `json:"test_servers,omitempty"`
	// Repeatable names rules whose unguarded tunnels or WebSockets are not counted as writes.
	Repeatable []string `json:"repeatable,omitempty"`
	// Staged adds a case in which two staged forks each run the agent, and one is promoted.
	Staged bool `json:"staged,omitempty"`
	// These select cases. An empty list selects all.
	Moments       []Moment       `json:"moments,omitempty"`
	Continuations []Continuation `json:"continuations,omitempty"`
	Conditions    []Condition    `json:"conditions,omitempty"`
}

// DrillResponse is how the stand-in answers the reads and writes that match.
type DrillResponse struct {
	Method string `json:"method"`
	// Host is empty for any.
	Host string `json:"host,omitempty"`
	// Path is written as a Route's.
	Path string `json:"path"`
	// Greeting is for the method CONNECT, and is sent before the guest has spoken.
	Greeting string `json:"greeting,omitempty"`
	Response
}

// Drill interrupts an agent in several ways, and counts its effects. Its runs
// appear as they end.
type Drill struct {
	Meta
	TemplateID string   `json:"template_id"`
	PolicyID   string   `json:"policy_id"`
	Command    []string `json:"command"`
	Write      int      `json:"write"`
	Timeout    Duration `json:"timeout"`

	State DrillState `json:"state"`
	// Summary gives the reason for a final state.
	Summary string `json:"summary,omitempty"`
	// Warnings name what the drill did not cover.
	Warnings []string `json:"warnings,omitempty"`
	// Baseline is the run that nothing interrupted.
	Baseline *DrillRun `json:"baseline,omitempty"`
	// Control is a case with the ledger off.
	Control *DrillCase  `json:"control,omitempty"`
	Cases   []DrillCase `json:"cases"`
	// Planned is the number of Cases in a drill that runs to its end.
	Planned int `json:"planned"`
}

// DrillRun is what an agent did. In a case, all but Effects and Millis are
// about the continuation, if it came to one.
type DrillRun struct {
	// Effects counts the writes that the stand-in carried out.
	Effects int `json:"effects"`
	// Told lists the answers to writes, and all refusals and resets. It may stop
	// short of the count.
	Told      []DrillAnswer `json:"told"`
	ToldCount int           `json:"told_count"`
	// ExitCode is nil if the agent did not end in time.
	ExitCode *int `json:"exit_code,omitempty"`
	// Output is the end of what the agent printed.
	Output string `json:"output,omitempty"`
	Millis int64  `json:"duration_ms"`
}

// DrillCase is one checkpoint, continued in one way.
type DrillCase struct {
	Moment       Moment       `json:"moment"`
	Continuation Continuation `json:"continuation"`
	Condition    Condition    `json:"condition"`
	Result       DrillResult  `json:"result"`
	// Detail explains any result but safe.
	Detail string `json:"detail,omitempty"`
	// Duplicates counts the effects beyond the baseline's.
	Duplicates int `json:"duplicates"`
	// Recovered is true if the continued agent exited with 0 in time.
	Recovered bool `json:"recovered"`
	DrillRun
}

// VerdictReset is the verdict on a request that was open in a checkpoint, since
// a restore resets its connection.
const VerdictReset = "reset"

// VerdictWebSocket is the verdict on a handshake that opened a WebSocket.
const VerdictWebSocket = "websocket"

// DrillAnswer is what an agent was told about one request.
type DrillAnswer struct {
	Method string `json:"method,omitempty"`
	Host   string `json:"host"`
	Path   string `json:"path,omitempty"`
	// Verdict is an EgressEntry's, such as "replayed" or a refusal's code, VerdictReset or VerdictWebSocket.
	Verdict string `json:"verdict"`
	Status  int    `json:"status,omitempty"`
}

// Validate checks the request.
func (c DrillCreate) Validate() error {
	var v Validator
	if c.TemplateID == "" {
		v.Addf("template_id", "is required")
	}
	if c.PolicyID == "" {
		v.Addf("policy_id", "is required")
	}
	v.Nest("", CommandCreate{Command: c.Command, Env: c.Env}.Validate())
	if len(strings.Join(c.Command, " ")) > maxDrillCommandBytes {
		v.Addf("command", "is longer than %d bytes: put it in one of the template's files", maxDrillCommandBytes)
	}
	if c.Write < 0 {
		v.Addf("write", "%d is negative: the first write is 1", c.Write)
	}
	v.Nest("timeout", c.Timeout.Validate())
	if len(c.Responses) > MaxDrillResponses {
		v.Addf("responses", "has %d entries, and the limit is %d", len(c.Responses), MaxDrillResponses)
	}
	for i, r := range c.Responses {
		v.Nest(Index("responses", i), r.Validate())
	}
	for name, address := range Sorted(c.TestServers) {
		var asRule Validator
		asRule.egressUpstream(EgressRule{ConnectTo: address})
		if address == "" || asRule.Err() != nil {
			v.Addf("test_servers", `%q, for rule %q, is not a host and port such as "10.0.0.5:5432"`, address, name)
		}
	}
	eachOneOf(&v, "moments", c.Moments, Moments())
	eachOneOf(&v, "continuations", c.Continuations, Continuations())
	eachOneOf(&v, "conditions", c.Conditions, Conditions())
	return v.Err()
}

func eachOneOf[T ~string](v *Validator, path string, values, allowed []T) {
	for _, value := range values {
		OneOf(v, path, cmp.Or(value, " "), allowed...) // OneOf lets an empty one pass
	}
}

// Moments returns every Moment, in the order that a drill takes them.
func Moments() []Moment { return []Moment{MomentBefore, MomentWaiting, MomentAfter} }

// Continuations returns every Continuation that can be selected.
func Continuations() []Continuation { return []Continuation{ContinueRollback, ContinueFork} }

// Conditions returns every Condition.
func Conditions() []Condition {
	return []Condition{ConditionUnchanged, ConditionExpired, ConditionRevoked}
}

// Route returns the requests that the response is for, whatever their host.
func (r DrillResponse) Route() Route { return Route{Method: r.Method, Path: r.Path} }

// Validate checks one response.
func (r DrillResponse) Validate() error {
	var v Validator
	switch {
	case !httpTokenPattern.MatchString(r.Method) || r.Method == "*":
		v.Addf("method", `%q is not a method such as "POST"`, r.Method)
	case !strings.HasPrefix(r.Path, "/") || strings.ContainsAny(r.Path, "? \t"):
		v.Addf("path", `%q is not a path such as "/v1/orders/{id}", with no host or query`, r.Path)
	default:
		v.Nest("path", registerRoutes(http.NewServeMux(), r.Route()))
	}
	if r.Host != "" && !egressHostPattern.MatchString(CanonicalHost(r.Host)) {
		v.Addf("host", `%q is not a name such as "api.example.com": leave it out to match every host`, r.Host)
	}
	if r.Status < 200 || r.Status > 599 {
		v.Addf("status", "%d is not a status from 200 to 599", r.Status)
	}
	switch connects := strings.EqualFold(r.Method, MethodConnect); {
	case !connects && r.Greeting != "":
		v.Addf("greeting", `is for a tunnel or a WebSocket: remove it, or set method to "CONNECT"`)
	case connects && r.Status != http.StatusOK:
		v.Addf("status", "has no effect on a tunnel or a WebSocket: leave it at 200")
	}
	v.actionResponse(Response{Status: http.StatusOK, Header: r.Header, Body: r.Body})
	return v.Err()
}
