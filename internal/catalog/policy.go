package catalog

import "github.com/cairn-runtime/terraform-provider-cairn/internal/api"

// Policy is the record of a policy.
type Policy struct {
	Meta
	Stored
	Egress map[string]EgressRule `json:"egress,omitempty"`

	// ForDrill marks a copy whose writes go to a stand-in, or nowhere.
	ForDrill bool `json:"for_drill,omitempty"`
}

func (p *Policy) uses() (secrets []use) {
	for _, rule := range p.Egress {
		if rule.Credential != nil {
			secrets = append(secrets, use{kindSecret, rule.Credential.SecretID})
		}
	}
	return secrets
}

// EgressRule lets a guest reach one host, or a group of them.
type EgressRule struct {
	Host                string               `json:"host"`
	Ports               []int                `json:"ports,omitempty"`
	Mode                string               `json:"mode,omitempty"`
	ConnectTo           string               `json:"connect_to,omitempty"`
	CACert              string               `json:"ca_cert,omitempty"`
	Credential          *Credential          `json:"credential,omitempty"`
	Presets             []string             `json:"presets,omitempty"`
	Routes              []Route              `json:"routes,omitempty"`
	OtherWrites         string               `json:"other_writes,omitempty"`
	Lane                string               `json:"lane,omitempty"`
	OnDivergence        string               `json:"on_divergence,omitempty"`
	NoEffectStatuses    []int                `json:"no_effect_statuses,omitempty"`
	DoubtStatuses       []int                `json:"doubt_statuses,omitempty"`
	UpstreamIdempotency *UpstreamIdempotency `json:"upstream_idempotency,omitempty"`
	Protocol            string               `json:"protocol,omitempty"`
	Recipients          []string             `json:"recipients,omitempty"`
	WebSockets          string               `json:"websockets,omitempty"`
	NoEffectBody        map[string]string    `json:"no_effect_body,omitempty"`
	RecordRequests      *bool                `json:"record_requests,omitempty"`
	ApprovalWait        api.Duration         `json:"approval_wait,omitempty"`
}

// Route says how to treat the requests that match it.
type Route struct {
	Method      string       `json:"method,omitempty"`
	Path        string       `json:"path"`
	Operation   string       `json:"operation,omitempty"`
	TreatAs     string       `json:"treat_as,omitempty"`
	Key         []string     `json:"key,omitempty"`
	KeyWindow   api.Duration `json:"key_window,omitempty"`
	Ignore      []string     `json:"ignore,omitempty"`
	Reconcile   *Reconcile   `json:"reconcile,omitempty"`
	Provisional *Provisional `json:"provisional,omitempty"`
}

// Provisional is the answer that a staged write gets.
type Provisional struct {
	Status int    `json:"status,omitempty"`
	Body   string `json:"body,omitempty"`
}

// Reconcile says how to ask a service whether a write in doubt took effect.
type Reconcile struct {
	Path        string       `json:"path"`
	Found       string       `json:"found"`
	AbsentAfter api.Duration `json:"absent_after,omitempty"`
}

func (r Route) view() api.Route {
	return api.Route{
		Method: r.Method, Path: r.Path, Operation: r.Operation, TreatAs: r.TreatAs,
		Key: r.Key, KeyWindow: r.KeyWindow, Ignore: r.Ignore, Reconcile: (*api.Reconcile)(r.Reconcile), Provisional: (*api.Provisional)(r.Provisional),
	}
}

func routeOf(r api.Route) Route {
	return Route{
		Method: r.Method, Path: r.Path, Operation: r.Operation, TreatAs: r.TreatAs,
		Key: r.Key, KeyWindow: r.KeyWindow, Ignore: r.Ignore, Reconcile: (*Reconcile)(r.Reconcile), Provisional: (*Provisional)(r.Provisional),
	}
}

// UpstreamIdempotency declares that a service acts once for each value of a header.
type UpstreamIdempotency struct {
	Header string       `json:"header"`
	Window api.Duration `json:"window"`
}

// View returns what the API shows of the policy.
func (p *Policy) View() api.Policy { return api.Policy{Meta: p.view(), Egress: p.Rules()} }

// Rules undoes RulesOf.
func (p *Policy) Rules() map[string]api.EgressRule {
	return eachValue(p.Egress, func(r EgressRule) api.EgressRule {
		return api.EgressRule{
			Host: r.Host, Ports: r.Ports, Mode: r.Mode, ConnectTo: r.ConnectTo, CACert: r.CACert, Presets: r.Presets,
			OtherWrites: r.OtherWrites, Lane: r.Lane, OnDivergence: r.OnDivergence, NoEffectStatuses: r.NoEffectStatuses, DoubtStatuses: r.DoubtStatuses,
			Protocol: r.Protocol, Recipients: r.Recipients, WebSockets: r.WebSockets, NoEffectBody: r.NoEffectBody, RecordRequests: r.RecordRequests,
			Credential: (*api.Credential)(r.Credential), UpstreamIdempotency: (*api.UpstreamIdempotency)(r.UpstreamIdempotency),
			Routes: each(r.Routes, Route.view), ApprovalWait: r.ApprovalWait,
		}
	})
}

// RulesOf returns a policy's rules as they are stored.
func RulesOf(rules map[string]api.EgressRule) map[string]EgressRule {
	return eachValue(rules, func(r api.EgressRule) EgressRule {
		return EgressRule{
			Host: r.Host, Ports: r.Ports, Mode: r.Mode, ConnectTo: r.ConnectTo, CACert: r.CACert, Presets: r.Presets,
			OtherWrites: r.OtherWrites, Lane: r.Lane, OnDivergence: r.OnDivergence, NoEffectStatuses: r.NoEffectStatuses, DoubtStatuses: r.DoubtStatuses,
			Protocol: r.Protocol, Recipients: r.Recipients, WebSockets: r.WebSockets, NoEffectBody: r.NoEffectBody, RecordRequests: r.RecordRequests,
			Credential: (*Credential)(r.Credential), UpstreamIdempotency: (*UpstreamIdempotency)(r.UpstreamIdempotency),
			Routes: each(r.Routes, routeOf), ApprovalWait: r.ApprovalWait,
		}
	})
}
