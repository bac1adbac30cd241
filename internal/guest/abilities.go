package guest

import (
	"context"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Ability is something that the agent of the first release could not do.
type Ability string

// CanReportVitals is the call "vitals".
const CanReportVitals Ability = "vitals"

// CanHandleFiles is the routes under /v1/files/.
const CanHandleFiles Ability = "files"

// CanReportUsage is the route /v1/usage.
const CanReportUsage Ability = "usage"

// CanRehearse is the calls "rehearse" and "echo".
const CanRehearse Ability = "rehearse"

// CanScan is the route /v1/scan.
const CanScan Ability = "scan"

// CanSetClock is the call "clock".
const CanSetClock Ability = "clock"

// abilities is what today's agent can do, each with the end of the sentence "It is too old to …".
var abilities = map[Ability]string{
	CanReportVitals: "say whether memory, disk or processes have run out",
	CanHandleFiles:  "read, write, list or watch single files",
	CanReportUsage:  "say how much it uses",
	CanRehearse:     "prepare for a handshake",
	CanScan:         "compare its files",
	CanSetClock:     "set its clock after a pause",
}

// OwnAbilities is the agent's side of Client.Abilities.
func OwnAbilities() (list []byte) {
	for ability := range api.Sorted(abilities) {
		list = append(append(list, ability...), ' ')
	}
	return list
}

// Abilities asks the agent what it can do. It always asks, so it also shows
// that an agent of any age is answering.
func (c *Client) Abilities(ctx context.Context) ([]Ability, error) {
	answer, err := c.ask(ctx, CallAbilities)
	// The first release's agent refuses a call that it does not know in this way.
	if err != nil && !api.HasCode(err, api.CodeInvalid) {
		return nil, err
	}
	var able []Ability
	for name := range strings.FieldsSeq(string(answer.Field(0))) {
		if _, known := abilities[Ability(name)]; known && !slices.Contains(able, Ability(name)) {
			able = append(able, Ability(name))
		}
	}
	c.abilities.Store(&able)
	return able, nil
}

// Need fails with api.CodeIncompatible if the agent lacks an ability, and then
// names template as the one to build again. It asks the agent only until that has answered once.
func (c *Client) Need(ctx context.Context, ability Ability, template string) error {
	if c.abilities.Load() == nil {
		if _, err := c.Abilities(ctx); err != nil {
			return err
		}
	}
	if slices.Contains(*c.abilities.Load(), ability) {
		return nil
	}
	return api.Errorf(api.CodeIncompatible, "the guest's agent is too old to %s: build template %q again, and start a session from that", abilities[ability], template)
}
