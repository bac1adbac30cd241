package drill

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// These keep a whole report within one record.
const (
	maxTold        = 20
	maxPathBytes   = 200
	maxOutputBytes = 2 << 10
)

// verdictRead is the egress log's word for a read that upstream answered.
const verdictRead = "read"

// startAgent starts the command, unless the guest has it already, running or ended.
func (t *trial) startAgent(ctx context.Context) (commandID string, err error) {
	create := api.CommandCreate{Command: api.UnixList(t.create.Command), Env: api.UnixMap(t.create.Env), Dir: t.create.Dir, Detach: true}
	command, err := t.m.sessions.StartCommand(ctx, t.report.Project, t.sessionID, t.report.ID, create)
	return command.ID, err
}

func (t *trial) follow(ctx context.Context, commandID string) (result guest.Result, err error) {
	err = t.m.sessions.WithAgent(ctx, t.report.Project, t.sessionID, func(ctx context.Context, agent *guest.Client) (err error) {
		result, err = agent.Follow(ctx, commandID)
		return err
	})
	return result, err
}

// finishAgent runs the agent to its end or its time limit, and describes that in
// run. reset lists the requests that the session's restore has cut.
func (t *trial) finishAgent(ctx context.Context, run *catalog.DrillRun, reset []catalog.DrillAnswer) error {
	return t.awaitAgent(ctx, run, reset, t.report.Timeout.Value())
}

// observeAgent describes an agent that has already had its time.
func (t *trial) observeAgent(ctx context.Context, run *catalog.DrillRun) error {
	return t.awaitAgent(ctx, run, nil, 5*time.Second)
}

func (t *trial) awaitAgent(ctx context.Context, run *catalog.DrillRun, reset []catalog.DrillAnswer, limit time.Duration) error {
	commandID, err := t.startAgent(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := t.follow(limited, commandID)
	if err == nil {
		run.ExitCode = &result.ExitCode
	} else if ctx.Err() != nil || limited.Err() == nil {
		return err
	}
	run.Output = strings.ToValidUTF8(string(result.Tail[max(0, len(result.Tail)-maxOutputBytes):]), "\uFFFD")
	run.Told = []catalog.DrillAnswer{}
	for _, answer := range reset {
		tell(run, answer)
	}
	return t.readLog(ctx, run)
}

// readLog adds what the gateway has told the session's latest execution.
func (t *trial) readLog(ctx context.Context, run *catalog.DrillRun) error {
	s, err := t.m.catalog.Sessions.Get(ctx, t.report.Project, t.sessionID)
	if err != nil {
		return err
	}
	for cursor := ""; ; {
		page, err := t.m.sessions.Gateway.EgressLog(s.ID, cursor)
		if err != nil {
			return err
		}
		for _, e := range page.Items {
			if e.Status == http.StatusSwitchingProtocols {
				e.Verdict = api.VerdictWebSocket
			}
			// An email is counted even if its route calls it a read.
			if e.ExecutionID == s.ExecutionID && (e.Verdict != verdictRead || e.Status >= 400 || e.Method == api.MethodMail) {
				tell(run, catalog.DrillAnswer{Method: e.Method, Host: e.Host, Path: e.Path, Verdict: e.Verdict, Status: e.Status})
			}
		}
		cursor = page.NextCursor
		if cursor == "" {
			return nil
		}
	}
}

func tell(run *catalog.DrillRun, answer catalog.DrillAnswer) {
	run.ToldCount++
	if len(run.Told) < maxTold {
		answer.Method, answer.Host, answer.Path = clip(answer.Method, 16), clip(answer.Host, 100), clip(answer.Path, maxPathBytes)
		run.Told = append(run.Told, answer)
	}
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "\uFFFD")
}
