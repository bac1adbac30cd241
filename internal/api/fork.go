package api

import "fmt"

// MaxLiveForks bounds the forks of one request.
const MaxLiveForks = 1000

// Durability says whether the store has the capture of a live fork.
type Durability string

// The values of Durability. It is empty for whatever was in the store from the start.
const (
	// DurabilityPending means that the capture is only on its host, and would be lost with the host or its pager.
	DurabilityPending Durability = "pending"
	DurabilityDurable Durability = "durable"
	DurabilityLost    Durability = "lost"
)

// ForkCreate captures a session and starts forks of it on its host, without
// waiting for the store. It gives no template, checkpoint, ledger or host.
type ForkCreate struct {
	SessionCreate
	// Count, if set, makes that many forks, named NAME-1 to NAME-COUNT.
	Count int `json:"count,omitempty"`
}

// Forks is what one ForkCreate made. The sessions may still be starting.
type Forks struct {
	// CheckpointID is the capture, which they all share.
	CheckpointID string    `json:"checkpoint_id"`
	Sessions     []Session `json:"sessions"`
	// Refusal is why there are fewer than were asked for. Those that were made are kept.
	Refusal *Problem `json:"refusal,omitempty"`
}

// Each returns the request for each fork.
func (c ForkCreate) Each() []SessionCreate {
	each := make([]SessionCreate, max(c.Count, 1))
	for i := range each {
		each[i] = c.SessionCreate
		if c.Count > 0 && c.Name != "" {
			each[i].Name = fmt.Sprintf("%s-%d", c.Name, i+1)
		}
	}
	return each
}

// Validate checks the request.
func (c ForkCreate) Validate() error {
	var v Validator
	for field, value := range Sorted(map[string]string{"template_id": c.TemplateID, "checkpoint_id": c.CheckpointID, "ledger_id": c.LedgerID, "host_id": c.HostID}) {
		if value != "" {
			v.Addf(field, "a live fork takes this from its session: leave it out")
		}
	}
	if c.Count < 0 || c.Count > MaxLiveForks {
		v.Addf("count", "is not between 1 and %d", MaxLiveForks)
	}
	if err := v.Err(); err != nil {
		return err
	}
	last := c.Each()[max(c.Count, 1)-1] // it has the longest name
	last.CheckpointID = "the capture"
	return last.Validate()
}
