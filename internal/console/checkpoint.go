package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxForks is how many one form makes.
const maxForks = 50

func (v *visit) theCheckpoint() (*api.Checkpoint, error) {
	return v.api.Checkpoints.Get(v.ctx, v.r.PathValue("checkpoint"))
}

type forkData struct {
	*api.Checkpoint
	Most int
}

func (v *visit) forkPage() error {
	c, err := v.theCheckpoint()
	if err != nil {
		return err
	}
	return v.show(page{Name: "fork", Section: "lineage", Title: "Fork " + c.Name, Data: forkData{c, maxForks}})
}

func (v *visit) fork() error {
	c, err := v.theCheckpoint()
	if err != nil {
		return err
	}
	n, err := strconv.Atoi(v.field("count"))
	if err != nil || n < 1 || n > maxForks || v.field("once") == "" {
		return api.Errorf(api.CodeInvalid, "the form makes from 1 to %d forks: for more, use `cairn fork`", maxForks)
	}
	all := api.ForkCreate{SessionCreate: api.SessionCreate{
		Naming: api.Naming{Name: strings.TrimSpace(v.field("name"))}, CheckpointID: c.ID,
		Writes: api.Writes(v.field("writes")), LedgerMode: api.LedgerMode(v.field("ledger")), FromDisk: v.fromDisk(),
	}}
	if n > 1 {
		all.Count = n
	}
	for i, create := range all.Each() {
		caller, err := v.client(fmt.Sprint(v.field("once"), "-", i))
		if err != nil {
			return err
		}
		_, err = caller.Sessions.Create(v.ctx, create)
		if err != nil && i == 0 {
			return v.offerDisk(err, "count", "name", "writes", "ledger")
		}
		if err != nil {
			return fmt.Errorf("%d of the %d forks were made, and they are kept: %w", i, n, err)
		}
	}
	return v.goTo(home+"lineages/"+c.ID, "forked")
}

type rollbackData struct {
	Checkpoint *api.Checkpoint
	// Session is nil if the checkpoint's own is gone, and no other has been named.
	Session *api.Session
	Left    *api.NotUndone
}

func (v *visit) rollbackPage() error {
	c, err := v.theCheckpoint()
	if err != nil {
		return err
	}
	data, named := rollbackData{Checkpoint: c}, strings.TrimSpace(v.query("session"))
	data.Session, err = v.api.Sessions.Get(v.ctx, cmp.Or(named, c.CapturedFrom))
	if err != nil && (named != "" || !api.HasCode(err, api.CodeNotFound)) {
		return err
	}
	data.Left, err = v.api.NotUndone(v.ctx, c.ID)
	if err != nil {
		return err
	}
	return v.show(page{Name: "rollback", Section: "lineage", Title: "Roll back to " + c.Name, Data: data})
}

func (v *visit) rollback() error {
	c, err := v.theCheckpoint()
	if err != nil {
		return err
	}
	done, err := v.api.Restore(v.ctx, v.field("session"), api.RestoreCreate{CheckpointID: c.ID, RequestID: v.field("once"), FromDisk: v.fromDisk()})
	if err != nil {
		return v.offerDisk(err, "session")
	}
	return v.goTo(home+"lineages/"+done.SessionID+"?checkpoint="+c.ID, "rolled-back")
}
