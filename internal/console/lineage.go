package console

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/tree"
)

// A stock is one template, with the families that began from it.
type stock struct {
	ID, Name string
	Families []family
}

// A family is named after the oldest of its members on the page.
type family struct {
	api.Meta
	FamilyID string
}

// lineages finds families by a page of the newest sessions, and the first also by the newest checkpoints.
func (v *visit) lineages() error {
	newest := client.Filter{NewestFirst: true, Limit: pageSize}
	sessions, err := v.api.Sessions.Page(v.ctx, newest, v.query("cursor"))
	if err != nil {
		return err
	}
	var stocks []*stock
	add := func(templateID string, f family) {
		i := slices.IndexFunc(stocks, func(s *stock) bool { return s.ID == templateID })
		if i < 0 {
			i, stocks = len(stocks), append(stocks, &stock{ID: templateID})
		}
		s := stocks[i]
		if j := slices.IndexFunc(s.Families, func(other family) bool { return other.FamilyID == f.FamilyID }); j < 0 {
			s.Families = append(s.Families, f)
		} else if f.CreatedAt.Before(s.Families[j].CreatedAt) {
			s.Families[j] = f
		}
	}
	for _, s := range sessions.Items {
		add(s.TemplateID, family{s.Meta, s.FamilyID})
	}
	if !v.Paged() {
		checkpoints, err := v.api.Checkpoints.Page(v.ctx, newest, "")
		if err != nil {
			return err
		}
		for _, c := range checkpoints.Items {
			add(c.TemplateID, family{c.Meta, c.FamilyID})
		}
	}
	for _, s := range stocks {
		if t, err := v.api.Templates.Get(v.ctx, s.ID); err == nil {
			s.Name = t.Name
		}
	}
	return v.show(page{Name: "lineages", Section: "lineage", Title: "Lineage", Live: true, Data: listed[*stock]{stocks, sessions.NextCursor}})
}

type lineageData struct {
	*api.Lineage
	Filter api.LineageFilter
	Name   string
	Root   tree.Step
	// Chosen and Left are set once a checkpoint has been chosen.
	Chosen *api.Checkpoint
	Left   *api.NotUndone
	// Names is what the form for comparing suggests.
	Names []string
}

func (v *visit) lineage() error {
	ref, chosen := v.r.PathValue("session"), v.query("checkpoint")
	filter := api.LineageFilter{Checkpoint: chosen, Sessions: v.query("sessions"), Checkpoints: v.query("checkpoints")}
	l, err := v.api.Lineage(v.ctx, ref, filter, v.query("cursor"))
	if err != nil {
		return err
	}
	number, _ := strconv.Atoi(v.query("page")) // anything else is the first
	data := lineageData{Lineage: l, Filter: filter, Root: tree.Build(*l, tree.Choice{Session: ref, Checkpoint: chosen, Group: v.query("group"), Page: number})}
	for i, c := range l.Checkpoints {
		data.Name, data.Names = c.Name, append(data.Names, c.Name)
		if c.ID == chosen {
			data.Chosen = &l.Checkpoints[i]
		}
	}
	for i, s := range l.Sessions {
		if i < pageSize {
			data.Names = append(data.Names, s.Name)
		}
		if !s.Independent {
			data.Name = s.Name // they come newest first
		}
	}
	if data.Chosen != nil {
		data.Left, err = v.api.NotUndone(v.ctx, chosen)
		if err != nil {
			return err
		}
	}
	return v.show(page{Name: "lineage", Section: "lineage", Title: "Lineage of " + data.Name, Live: true, Data: data})
}

type compareData struct {
	A, B, Path string
	Diff       *api.Diff
	Files      []api.FileDiff
	Proposals  []api.ProposalDiff
	Next       string
}

// compare is not live, since each side that is at rest takes a VM to read.
func (v *visit) compare() (err error) {
	data := compareData{A: v.query("a"), B: v.query("b"), Path: v.query("path")}
	if data.A != "" && data.B != "" {
		data.Diff, err = v.api.Diff(v.ctx, data.A, data.B, data.Path)
		if err != nil {
			return err
		}
		var moreFiles, moreProposals string
		data.Files, moreFiles = pageOf(data.Diff.Files, v.query("cursor"), filesPage)
		data.Proposals, moreProposals = pageOf(data.Diff.Proposals, v.query("cursor"), filesPage)
		data.Next = cmp.Or(moreFiles, moreProposals)
	}
	return v.show(page{Name: "compare", Section: "lineage", Title: "Compare", Data: data})
}
