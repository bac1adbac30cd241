package api

// Policy says what a session may reach. Rules are stored as they were given,
// with no defaults filled in.
type Policy struct {
	Meta
	Egress map[string]EgressRule `json:"egress,omitempty"`
}

// PolicyCreate makes a policy.
type PolicyCreate struct {
	Naming
	Egress map[string]EgressRule `json:"egress,omitempty"`
}

// PolicyUpdate changes a policy, for running sessions too.
type PolicyUpdate struct {
	MetaUpdate
	Egress *map[string]EgressRule `json:"egress,omitempty"`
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
	NoEffectBody        FieldValues          `json:"no_effect_body,omitempty"`
	RecordRequests      *bool                `json:"record_requests,omitempty"`
	ApprovalWait        Duration             `json:"approval_wait,omitempty"`
}

// Route says how to treat the requests that match it.
type Route struct {
	Method      string       `json:"method,omitempty"`
	Path        string       `json:"path"`
	Operation   string       `json:"operation,omitempty"`
	TreatAs     string       `json:"treat_as,omitempty"`
	Key         []string     `json:"key,omitempty"`
	KeyWindow   Duration     `json:"key_window,omitempty"`
	Ignore      []string     `json:"ignore,omitempty"`
	Reconcile   *Reconcile   `json:"reconcile,omitempty"`
	Provisional *Provisional `json:"provisional,omitempty"`
}

// UpstreamIdempotency declares that a service acts once for each value of
// Header within Window, so that a request in doubt can be sent again.
type UpstreamIdempotency struct {
	Header string   `json:"header"`
	Window Duration `json:"window"`
}
