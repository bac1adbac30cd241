package console

import (
	"cmp"
	"maps"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// An eventRow is an event in words. Its IDs are left to a disclosure.
type eventRow struct {
	api.Event
	// Subject leads to Link, if there is one.
	Subject, Link string
	Facts         []string
	By            string
}

type eventsData struct {
	listed[eventRow]
	Cluster bool
}

func (v *visit) events() error {
	cluster := v.query("log") == "cluster"
	found, err := v.api.LatestEvents(v.ctx, cluster, v.query("cursor"))
	if err != nil {
		return err
	}
	data := eventsData{listed[eventRow]{v.eventRows(found.Items), found.NextCursor}, cluster}
	return v.show(page{Name: "events", Section: "fleet", Title: "Events", Live: true, Data: data})
}

// eventRows reads only the sessions that the events do not name themselves.
func (v *visit) eventRows(events []api.Event) (rows []eventRow) {
	known := names{}
	for _, e := range events {
		known[e.ObjectID] = cmp.Or(known[e.ObjectID], e.ObjectName)
	}
	var unknown []string
	for _, e := range events {
		if known[e.SessionID] == "" && (e.ObjectName == "" || strings.HasSuffix(e.Actor, ":"+e.SessionID)) {
			unknown = append(unknown, e.SessionID)
		}
	}
	maps.Copy(known, v.sessionNames(unknown...))
	for _, e := range events {
		rows = append(rows, newEventRow(e, known))
	}
	return rows
}

func newEventRow(e api.Event, known names) eventRow {
	row := eventRow{Event: e, Subject: cmp.Or(e.ObjectName, known.Of(cmp.Or(e.ObjectID, e.SessionID))), By: e.Actor}
	if kind, id, _ := strings.Cut(e.Actor, ":"); kind == "guest" || kind == "session" {
		row.By = kind + ":" + known.Of(id)
	}
	write := what(e.Data["method"], e.Data["origin"], "", "")
	if kind, _, _ := strings.Cut(e.Type, "."); kind == "action" || kind == "proposal" {
		row.Subject, row.Link = cmp.Or(write, row.Subject), home+kind+"s/"+e.ObjectID
		write = "from " + known.Of(e.SessionID)
	} else if e.SessionID != "" {
		row.Link = home + "sessions/" + e.SessionID
	}
	if write != "" {
		row.Facts = append(row.Facts, write)
	}
	for name, value := range api.Sorted(e.Data) {
		label := strings.ReplaceAll(name, "_", " ")
		switch {
		case value == "", value == "false", api.IsID(value), name == "method", name == "origin", name == "proposals" && value == "1":
		case value == "true":
			row.Facts = append(row.Facts, label)
		default:
			row.Facts = append(row.Facts, label+": "+value)
		}
	}
	return row
}
