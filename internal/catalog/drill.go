package catalog

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// Drill is the record of a drill.
type Drill struct {
	Meta
	Stored
	TemplateID string       `json:"template_id"`
	PolicyID   string       `json:"policy_id"`
	Command    []string     `json:"command"`
	Write      int          `json:"write"`
	Timeout    api.Duration `json:"timeout"`

	State    api.DrillState `json:"state"`
	Summary  string         `json:"summary,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	Baseline *DrillRun      `json:"baseline,omitempty"`
	Control  *DrillCase     `json:"control,omitempty"`
	Cases    []DrillCase    `json:"cases"`
	Planned  int            `json:"planned"`

	// HostID is the host that runs or ran it.
	HostID string `json:"host_id"`
	// Tidy is set once its temporary objects are gone.
	Tidy bool `json:"tidy"`
}

// DrillRun is what an agent did.
type DrillRun struct {
	Effects   int           `json:"effects"`
	Told      []DrillAnswer `json:"told"`
	ToldCount int           `json:"told_count"`
	ExitCode  *int          `json:"exit_code,omitempty"`
	Output    string        `json:"output,omitempty"`
	Millis    int64         `json:"duration_ms"`
}

// DrillCase is one checkpoint, continued in one way.
type DrillCase struct {
	Moment       api.Moment       `json:"moment"`
	Continuation api.Continuation `json:"continuation"`
	Condition    api.Condition    `json:"condition"`
	Result       api.DrillResult  `json:"result"`
	Detail       string           `json:"detail,omitempty"`
	Duplicates   int              `json:"duplicates"`
	Recovered    bool             `json:"recovered"`
	DrillRun
}

// DrillAnswer is what an agent was told about one request.
type DrillAnswer struct {
	Method  string `json:"method,omitempty"`
	Host    string `json:"host"`
	Path    string `json:"path,omitempty"`
	Verdict string `json:"verdict"`
	Status  int    `json:"status,omitempty"`
}

// View returns what the API shows of the drill.
func (d *Drill) View() api.Drill {
	return api.Drill{
		Meta: d.view(), TemplateID: d.TemplateID, PolicyID: d.PolicyID, Command: d.Command, Write: d.Write, Timeout: d.Timeout,
		State: d.State, Summary: d.Summary, Warnings: d.Warnings, Planned: d.Planned,
		Baseline: ifSet(d.Baseline, DrillRun.view), Control: ifSet(d.Control, DrillCase.view), Cases: each(d.Cases, DrillCase.view),
	}
}

func (r DrillRun) view() api.DrillRun {
	return api.DrillRun{
		Effects: r.Effects, ToldCount: r.ToldCount, ExitCode: r.ExitCode, Output: r.Output, Millis: r.Millis,
		Told: each(r.Told, func(a DrillAnswer) api.DrillAnswer { return api.DrillAnswer(a) }),
	}
}

func (c DrillCase) view() api.DrillCase {
	return api.DrillCase{
		Moment: c.Moment, Continuation: c.Continuation, Condition: c.Condition, Result: c.Result,
		Detail: c.Detail, Duplicates: c.Duplicates, Recovered: c.Recovered, DrillRun: c.DrillRun.view(),
	}
}

// DrillID names the drill whose temporary object this is, if any.
func (m *Meta) DrillID() string {
	if id := m.Labels[api.LabelDrill]; api.IsID(id) {
		return id
	}
	return ""
}
