package console

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// checkedPage is how many checkpoints one page verifies.
const checkedPage = 20

type fleetData struct {
	Hosts      []api.Host
	Pools      []api.Pool
	Quarantine *api.Quarantine
	Crashed    *api.Page[api.Session]
	Events     []eventRow
	// Storage is nil for a visitor who may not read every project.
	Storage *api.Storage
}

func (v *visit) fleet() error {
	var (
		data   fleetData
		latest *api.Page[api.Event]
	)
	reads := []func() error{
		func() (err error) { data.Hosts, err = v.api.Hosts(v.ctx); return err },
		func() (err error) { data.Pools, err = v.api.Pools(v.ctx); return err },
		func() (err error) { data.Quarantine, err = v.api.Quarantine(v.ctx); return err },
		func() (err error) { latest, err = v.api.LatestEvents(v.ctx, false, ""); return err },
		func() (err error) {
			data.Crashed, err = v.api.Sessions.Page(v.ctx, client.Filter{State: string(api.SessionCrashed), Limit: 10}, "")
			return err
		},
	}
	if v.Who.Meets(access.ReadCluster) {
		reads = append(reads, func() (err error) { data.Storage, err = v.api.Storage(v.ctx); return err })
	}
	if err := inParallel(len(reads), func(i int) error { return reads[i]() }); err != nil {
		return err
	}
	data.Events = v.eventRows(latest.Items[:min(len(latest.Items), 10)])
	return v.show(page{Name: "fleet", Section: "fleet", Title: "Fleet", Live: true, Data: data})
}

type checked struct {
	Checkpoint api.Checkpoint
	Result     api.Verification
}

type integrityData struct {
	listed[checked]
	// Project is nil on later pages.
	Project *api.Project
}

// integrity is not live, since it asks the store about each checkpoint, and has the project's storage counted.
func (v *visit) integrity() error {
	found, err := v.api.Checkpoints.Page(v.ctx, client.Filter{NewestFirst: true, Limit: checkedPage}, v.query("cursor"))
	if err != nil {
		return err
	}
	rows := make([]checked, len(found.Items))
	// A failure to check one is shown in its row.
	_ = inParallel(len(rows), func(i int) error {
		rows[i].Checkpoint = found.Items[i]
		result, err := v.api.Verify(v.ctx, found.Items[i].ID, api.VerifyQuick)
		if err != nil {
			result = &api.Verification{Integrity: "not checked", Cause: err.Error()}
		}
		rows[i].Result = *result
		return nil
	})
	data := integrityData{listed: listed[checked]{rows, found.NextCursor}}
	if !v.Paged() {
		data.Project, err = v.api.Usage(v.ctx)
		if err != nil {
			return err
		}
	}
	return v.show(page{Name: "integrity", Section: "fleet", Title: "Checkpoints", Data: data})
}

// store measures it by a dry run of its collection.
func (v *visit) store() error {
	report, err := v.api.GC(v.ctx, api.GCRequest{DryRun: true})
	if err != nil {
		return err
	}
	return v.show(page{Name: "store", Section: "fleet", Title: "Store", Data: report})
}
