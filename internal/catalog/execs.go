package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

var kindExec = kind{name: "exec"}

// execRecord is kept at execKey, and listed under execsOfPrefix for its session's deletion.
type execRecord struct {
	exec
	// Sealed is an execDetail in JSON, with the record's key as context.
	Sealed []byte `json:"sealed"`
}

type exec struct {
	ID               string `json:"id"`
	SessionID        string `json:"session_id"`
	CaptureOutput    bool   `json:"capture_output"`
	AllowedExitCodes []int  `json:"allowed_exit_codes"`
	ExitCode         int    `json:"exit_code"`
}

type execDetail struct {
	Command  []string          `json:"command"`
	Env      map[string]string `json:"env,omitempty"`
	Triggers map[string]string `json:"triggers,omitempty"`
	Output   []byte            `json:"output,omitempty"`
}

func execDetailOf(d api.ExecDetail) execDetail {
	return execDetail{Command: d.Command, Env: d.Env, Triggers: d.Triggers, Output: d.Output}
}

func (d execDetail) view() api.ExecDetail {
	return api.ExecDetail{ExecInputs: api.ExecInputs{Command: d.Command, Env: d.Env, Triggers: d.Triggers}, Output: d.Output}
}

func execKey(project, id string) string { return valuePrefix + "execs/" + project + "/" + id }

func execsOfPrefix(sessionID string) string { return valuePrefix + "session-execs/" + sessionID + "/" }

// CreateExec records a command, unless it is recorded already, and returns the record.
func (c *Catalog) CreateExec(ctx context.Context, key *keyring.Key, project string, create api.ExecCreate) (api.Exec, error) {
	detail, err := json.Marshal(execDetailOf(create.Detail))
	if err != nil {
		return api.Exec{}, err
	}
	at := execKey(project, create.ID)
	var t txn
	t.require(clientv3.Compare(clientv3.CreateRevision(c.Sessions.Key(project, create.SessionID)), ">", 0), kindSession.notFound(project, create.SessionID))
	t.require(absent(at), errRaced)
	t.put(at, execRecord{exec: exec(create.Exec), Sealed: key.Seal(at, detail)})
	t.put(execsOfPrefix(create.SessionID)+create.ID, nil)
	if err := t.commit(ctx, c.Etcd); !errors.Is(err, errRaced) {
		return create.Exec, err
	}
	return c.Exec(ctx, project, create.ID)
}

func (c *Catalog) loadExec(ctx context.Context, project, id string) (record execRecord, revision int64, err error) {
	if id, err = c.CompleteID(ctx, kindExec.name, execKey(project, ""), id); err != nil {
		return record, 0, err
	}
	revision, err = load(ctx, c.Etcd, execKey(project, id), &record)
	if revision == 0 && err == nil {
		err = kindExec.notFound(project, id)
	}
	return record, revision, err
}

// Exec returns what any reader of the project may know of a command.
func (c *Catalog) Exec(ctx context.Context, project, id string) (api.Exec, error) {
	record, _, err := c.loadExec(ctx, project, id)
	return api.Exec(record.exec), err
}

// ExecDetail returns the rest.
func (c *Catalog) ExecDetail(ctx context.Context, key *keyring.Key, project, id string) (api.ExecDetail, error) {
	record, _, err := c.loadExec(ctx, project, id)
	if err != nil {
		return api.ExecDetail{}, err
	}
	var detail execDetail
	text, err := key.Open(execKey(project, record.ID), record.Sealed)
	if err == nil {
		err = json.Unmarshal(text, &detail)
	}
	return detail.view(), err
}

// UpdateExec changes a command's record.
func (c *Catalog) UpdateExec(ctx context.Context, project, id string, update api.ExecUpdate) (api.Exec, error) {
	for {
		record, revision, err := c.loadExec(ctx, project, id)
		if err != nil {
			return api.Exec{}, err
		}
		record.AllowedExitCodes = update.AllowedExitCodes
		var t txn
		t.require(clientv3.Compare(clientv3.ModRevision(execKey(project, record.ID)), "=", revision), errRaced)
		t.put(execKey(project, record.ID), record)
		if err := t.commit(ctx, c.Etcd); !errors.Is(err, errRaced) {
			return api.Exec(record.exec), err
		}
	}
}

// DeleteExec removes a command's record.
func (c *Catalog) DeleteExec(ctx context.Context, project, id string) error {
	record, _, err := c.loadExec(ctx, project, id)
	if err != nil {
		return err
	}
	return c.removeExec(ctx, project, record.SessionID, record.ID)
}

func (c *Catalog) removeExec(ctx context.Context, project, sessionID, id string) error {
	var t txn
	t.delete(execKey(project, id))
	t.delete(execsOfPrefix(sessionID) + id)
	return t.commit(ctx, c.Etcd)
}

// DeleteExecsOf removes the records of a session that has been deleted.
func (c *Catalog) DeleteExecsOf(ctx context.Context, project, sessionID string) error {
	prefix := execsOfPrefix(sessionID)
	resp, err := get(ctx, c.Etcd, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	for _, kv := range resp.Kvs {
		if err := c.removeExec(ctx, project, sessionID, strings.TrimPrefix(string(kv.Key), prefix)); err != nil {
			return err
		}
	}
	return nil
}
