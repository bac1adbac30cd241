package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/mailbox"
	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/service"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// answer is what the example's agent reports.
type answer struct {
	Thought  string         `json:"thought"`
	Receipt  service.Charge `json:"receipt"`
	Replayed bool           `json:"replayed"`
	Email    string         `json:"email"`
	Host     string         `json:"host"`
	Identity api.Identity   `json:"identity"`
}

// observations is everything that the demo's claims rest on.
type observations struct {
	agent answer
	forks []answer
	// stats is in the order of forks.
	stats []api.SessionStats
	// charges is the payment service's own list.
	charges []service.Charge
	// messages is the mail server's own list.
	messages []mailbox.Message

	build, firstStart, restore, firstResponse time.Duration
}

func observe(ctx context.Context, h *hostd, tf *terraform, paymentsURL string) (*observations, error) {
	var outputs struct {
		Agent struct{ Value answer }
		Forks struct{ Value []answer }
	}
	if err := tf.outputs(ctx, &outputs); err != nil {
		return nil, err
	}
	o := &observations{agent: outputs.Agent.Value, forks: outputs.Forks.Value}
	if len(o.forks) == 0 {
		return nil, errors.New("the example's outputs name no fork")
	}
	for _, fork := range o.forks {
		stats, err := h.SessionStats(ctx, fork.Identity.SessionID)
		if err != nil {
			return nil, err
		}
		o.stats = append(o.stats, *stats)
	}
	if err := o.timeCreation(ctx, h); err != nil {
		return nil, err
	}
	if err := o.timeFork(ctx, h); err != nil {
		return nil, err
	}
	return o, o.listCharges(ctx, paymentsURL)
}

func (o *observations) listCharges(ctx context.Context, paymentsURL string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, paymentsURL+"/v1/charges", nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return json.NewDecoder(resp.Body).Decode(&o.charges)
}

func (o *observations) timeCreation(ctx context.Context, h *hostd) error {
	session, err := h.Sessions.Get(ctx, o.agent.Identity.SessionID)
	if err != nil {
		return err
	}
	template, err := h.Templates.Get(ctx, session.TemplateID)
	if err != nil {
		return err
	}
	o.build = time.Duration(template.BuildMillis) * time.Millisecond
	o.firstStart = time.Duration(session.RestoreMillis) * time.Millisecond
	return nil
}

// timeFork makes one more fork, alone, since Terraform's three compete for the
// processor and hide the moment of their first answers.
func (o *observations) timeFork(ctx context.Context, h *hostd) error {
	sibling, err := h.Sessions.Get(ctx, o.forks[0].Identity.SessionID)
	if err != nil {
		return err
	}
	asked := time.Now()
	fork, err := h.Sessions.Create(ctx, api.SessionCreate{Naming: api.Naming{Name: "timed"}, CheckpointID: sibling.CheckpointID})
	if err != nil {
		return err
	}
	if fork, err = h.WaitSession(ctx, fork.ID); err != nil {
		return err
	}
	var output bytes.Buffer
	code, err := h.Run(ctx, fork.ID, api.CommandCreate{Command: []string{"ask", "report"}}, client.Stdio{Out: &output, Err: &output})
	if err != nil {
		return err
	}
	o.firstResponse, o.restore = time.Since(asked), time.Duration(fork.RestoreMillis)*time.Millisecond

	var got answer
	if err := json.Unmarshal(output.Bytes(), &got); err != nil || code != 0 || got.Thought != o.agent.Thought {
		return fmt.Errorf("the timed fork did not answer with the agent's thought: exit code %d, output %q", code, &output)
	}
	return h.Sessions.Purge(ctx, fork.ID)
}
