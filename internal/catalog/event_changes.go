package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// settings are the fields, of any kind of record, whose change is an event.
var settings = []string{
	"name", "labels", "policy_id", "idle_timeout", "ttl", "on_destroy", "deadline", "on_deadline", "shared",
	"deletion_protection", "verify", "on_damage", "egress", "retention", "expires_at", "url", "events", "secret_id",
	"warm", "checkpoint_every", "recovery", "writes", "durability",
}

// reasons says why hostd makes a change, where its context does not.
var reasons = map[string]string{"session.idle": "idle", "session.expired": "ttl", "session.crashed": "crash"}

// outline is what events need of one version of a record.
type outline struct {
	state string
	// passing is true for a state that work in the background will end.
	passing bool
	deleted bool
	// valueRevision is a secret's.
	valueRevision int64
	sessionID     string
	data          map[string]string
	// point is true for a recovery point.
	point bool
	// recovering is true for a session that awaits an automatic recovery, and recovered describes one that is over.
	recovering bool
	recovered  map[string]string
	// encoded is the whole record, if it is being updated.
	encoded []byte
}

func outlineOf(meta *Meta, record any) *outline {
	o := &outline{deleted: !meta.DeletedAt.IsZero(), data: map[string]string{}}
	switch r := record.(type) {
	case *Session:
		o.state, o.passing, o.sessionID = string(r.State), r.State.Passing(), r.ID
		o.data = map[string]string{
			"template_id": r.TemplateID, "checkpoint_id": r.CheckpointID, "policy_id": r.PolicyID, "host_id": r.HostID, "error_code": r.Error.code(),
		}
		o.recovering, o.recovered = r.Recovering(), r.LastRecovery.eventData()
	case *Template:
		o.state, o.passing = string(r.State), r.State == api.TemplateBuilding
		o.data["error_code"] = r.Error.code()
	case *Checkpoint:
		o.sessionID, o.point = r.CapturedFrom, r.Automatic
		o.data["in_trash"] = strconv.FormatBool(o.deleted)
	case *Secret:
		o.valueRevision = r.Revision
		o.data["revision"] = strconv.FormatInt(r.Revision, 10)
	case *Token:
		o.sessionID = r.SessionID
		o.data["role"], o.data["all_projects"] = string(r.Role), strconv.FormatBool(r.AllProjects)
	case *Drill:
		o.passing = r.State == api.DrillRunning
		if !o.passing {
			o.state, o.data["state"] = "finished", string(r.State)
		}
	}
	o.data["drill_id"] = meta.DrillID()
	return o
}

func (p *Problem) code() string {
	if p == nil {
		return ""
	}
	return string(p.Code)
}

// verb says what happened between two versions of a record, or nothing if it is
// of no interest. A version is nil if there is no record.
func (k kind) verb(before, after *outline) string {
	switch {
	case before == nil:
		return "created"
	case after == nil && k == kindCheckpoint:
		return "purged"
	case after == nil && before.deleted:
		return ""
	case after == nil:
		return "deleted"
	case after.deleted && !before.deleted && (after.state != string(api.SessionFailed) || before.state == after.state):
		return "deleted"
	case before.deleted && !after.deleted:
		return "undeleted"
	case before.state != after.state && !after.passing:
		return after.state
	case before.valueRevision != after.valueRevision:
		return "rotated"
	case after.data["changed"] != "":
		return "updated"
	}
	return ""
}

// changedSettings gives their names, and never their values.
func changedSettings(before, after []byte) string {
	var was, is map[string]json.RawMessage
	if json.Unmarshal(before, &was) != nil || json.Unmarshal(after, &is) != nil {
		return ""
	}
	var names []string
	for _, name := range settings {
		if !bytes.Equal(was[name], is[name]) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// tellOf adds to change the event, if any, for a record that goes from one outline to another.
// It notes in the record who began a passing state, so it comes before the record is encoded.
func (t *Table[T, P]) tellOf(ctx context.Context, change *txn, record P, before, after *outline) {
	if before != nil && after != nil {
		after.data["changed"] = changedSettings(before.encoded, after.encoded)
	}
	meta, stored, latest := record.Metadata(), record.stored(), cmp.Or(after, before)
	verb, actor, begunBy := t.kind.verb(before, after), ActorOf(ctx), stored.BegunBy
	if !latest.passing {
		stored.BegunBy = ""
	} else if actor != ActorHostd && (before == nil || before.state != latest.state) {
		stored.BegunBy = actor
	}
	// Recovery points come and go all the time, and would push all else out of the log.
	if verb == "" || latest.point && actor == ActorRecovery {
		return
	}
	eventType := t.kind.name + "." + verb
	if reason := reasons[eventType]; actor == ActorHostd && reason != "" {
		actor += ":" + reason
	} else if actor == ActorHostd && verb == latest.state {
		actor = cmp.Or(begunBy, actor+":repair")
	}
	change.tell(ctx, Event{
		Type: eventType, Actor: actor, Project: meta.Project, ObjectID: meta.ID, ObjectName: meta.Name, SessionID: latest.sessionID, Data: latest.data,
	})
	if before != nil && before.recovering && latest.recovered != nil {
		latest.recovered["host_id"] = latest.data["host_id"]
		change.tell(ctx, Event{
			Type: "session.recovered", Actor: ActorRecovery, Project: meta.Project, ObjectID: meta.ID, ObjectName: meta.Name, SessionID: meta.ID, Data: latest.recovered,
		})
	}
}

// eventful is a record whose saving, by way of a SaveFunc, is an event of the object that is updated.
type eventful interface {
	event(of *Meta) Event
}

func (r Restore) event(of *Meta) Event {
	return Event{
		Type: "session.rolled_back", Project: of.Project, ObjectID: of.ID, ObjectName: of.Name, SessionID: of.ID,
		Data: map[string]string{"restore_id": r.ID, "checkpoint_id": r.CheckpointID, "safety_checkpoint_id": r.SafetyCheckpointID, "drill_id": of.DrillID()},
	}
}

func (q quota) event(project string) Event {
	return Event{Type: "project.updated", Project: project, ObjectName: project, Data: map[string]string{
		"max_sessions": strconv.Itoa(q.Sessions), "max_memory_mib": strconv.FormatInt(q.MemoryMiB, 10), "default_policy_id": q.DefaultPolicyID,
	}}
}

// hostEvents returns what a change to a host amounts to.
func hostEvents(before Host, after *Host, joins, forgotten bool) []Event {
	verb, h := "", cmp.Or(after, &before)
	switch {
	case forgotten:
		verb = "forgotten"
	case joins:
		verb = "joined"
	case h.State == before.State:
		return nil
	case h.State == api.HostActive:
		verb = "enabled"
	default:
		verb = string(h.State)
	}
	return []Event{{Type: "host." + verb, ObjectID: h.ID, ObjectName: h.Name, Data: map[string]string{"version": h.Version}}}
}
