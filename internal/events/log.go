// Package events keeps the logs of events: one for each project, and one for the cluster.
//
// A change writes its event under a random key, so that writers share no key and
// read nothing. [Log.Order] then moves the events into their logs, in the order of
// their commits, and numbers them from 1 with no gaps. So a page is one short range
// of keys, a missing number shows a reader that it has fallen behind, and nothing
// rests on etcd's history. The keys are under /cairn/events/, and LOG is a project or *:
//
//	new/TIME-ID             an event that is in no log yet
//	heads/LOG               the number of its last event, and its era
//	log/LOG/NUMBER          an event
//	daily/DAY/guest/SESSION how many events a guest has caused that day
//	daily/DAY/TYPE/WHAT     a finding that has been reported that day
package events

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const (
	headPrefix = "/cairn/events/heads/"
	logPrefix  = "/cairn/events/log/"
	clusterLog = "*"
)

// Log reaches every log. Its methods take a project, which is empty for the cluster's.
type Log struct{ Catalog *catalog.Catalog }

// HeadKey changes whenever a log grows.
func HeadKey(project string) string { return headPrefix + cmp.Or(project, clusterLog) }

func eventKey(project string, number int64) string {
	return fmt.Sprintf("%s%s/%016x", logPrefix, cmp.Or(project, clusterLog), number)
}

// head is the end of a log.
type head struct {
	Last int64 `json:"last"`
	// Era is in each cursor. A restore from a backup begins a new one, since numbers are then used again.
	Era string `json:"era"`
	// Ended has, for each earlier era, the last event that the log still has of it.
	Ended map[string]int64 `json:"ended,omitempty"`

	revision int64
}

func newEra() string { return strings.ToLower(rand.Text()[:8]) }

func (h head) cursor(number int64) string {
	return strconv.FormatInt(number, 10) + "-" + cmp.Or(h.Era, "start")
}

// number undoes cursor.
func (h head) number(cursor string) (int64, error) {
	digits, era, _ := strings.Cut(cursor, "-")
	n, err := strconv.ParseUint(digits, 10, 62)
	if err != nil || era == "" || strings.Trim(era, "abcdefghijklmnopqrstuvwxyz234567") != "" {
		return 0, api.Errorf(api.CodeInvalid, "%.80q is not a cursor or a time: give the cursor of an event, or of a page of them", cursor)
	}
	end, ended := h.Ended[era]
	switch number := int64(n); {
	case number == 0, era == h.Era && number <= h.Last, ended && number <= end:
		return number, nil
	case ended:
		return 0, api.Errorf(api.CodeCursorLost, "a backup was restored, which undid the events just before the cursor %s: go on from %s", cursor, h.cursor(end))
	}
	return 0, api.Errorf(api.CodeCursorLost, "the cursor %.80s is from another log, or from after a backup that was restored: read again with no cursor", cursor)
}

func parseHead(kv *mvccpb.KeyValue) (h head, err error) {
	if kv != nil {
		h.revision = kv.ModRevision
		err = catalog.Decode(kv.Key, kv.Value, &h)
	}
	return h, err
}

func (l Log) head(ctx context.Context, project string) (head, error) {
	kvs, err := l.get(ctx, HeadKey(project))
	if err != nil {
		return head{}, err
	}
	return parseHead(kvs[HeadKey(project)])
}

// heads returns every log's, by project.
func (l Log) heads(ctx context.Context) (map[string]head, error) {
	kvs, err := l.getRange(ctx, headPrefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	all := map[string]head{}
	for _, kv := range kvs {
		project := strings.TrimPrefix(string(kv.Key[len(headPrefix):]), clusterLog)
		all[project], err = parseHead(kv)
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Last returns the number of a log's last event.
func (l Log) Last(ctx context.Context, project string) (int64, error) {
	h, err := l.head(ctx, project)
	return h.Last, err
}

// BeginEra is for an etcd that has gone back in time, while no hostd runs.
func (l Log) BeginEra(ctx context.Context) error {
	heads, err := l.heads(ctx)
	if err != nil {
		return err
	}
	for project, h := range heads {
		if h.Ended == nil {
			h.Ended = map[string]int64{}
		}
		h.Ended[h.Era] = h.Last
		h.Era = newEra()
		if _, err := l.Catalog.Txn(ctx, nil, put(HeadKey(project), h)); err != nil {
			return err
		}
	}
	_, err = l.Catalog.Txn(ctx, nil, catalog.Event{Type: "cluster.restored"}.Op(ctx))
	return err
}

// get reads keys at one moment, and leaves out those that are absent.
func (l Log) get(ctx context.Context, keys ...string) (map[string]*mvccpb.KeyValue, error) {
	var gets []clientv3.Op
	for _, key := range keys {
		gets = append(gets, clientv3.OpGet(key))
	}
	resp, err := l.Catalog.Txn(ctx, nil, gets...)
	if err != nil {
		return nil, err
	}
	found := map[string]*mvccpb.KeyValue{}
	for _, answer := range resp.Responses {
		for _, kv := range answer.GetResponseRange().GetKvs() {
			found[string(kv.Key)] = kv
		}
	}
	return found, nil
}

func (l Log) getRange(ctx context.Context, from string, opts ...clientv3.OpOption) ([]*mvccpb.KeyValue, error) {
	resp, err := l.Catalog.Txn(ctx, nil, clientv3.OpGet(from, opts...))
	if err != nil {
		return nil, err
	}
	return resp.Responses[0].GetResponseRange().GetKvs(), nil
}

func put(key string, value any) clientv3.Op {
	encoded, _ := catalog.Encode(value) // only heads and counts are stored
	return clientv3.OpPut(key, encoded)
}
