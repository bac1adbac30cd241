package ledger

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	idDigits     = "234567abcdefghijklmnopqrstuvwxyz"
	idClockWidth = 11
	// maxSegmentSpan bounds the time between a segment's IDs. It is part of the
	// format, since it tells a search for an ID where to stop.
	maxSegmentSpan = 7 * 24 * time.Hour
)

// newActionID returns an ID that sorts by time.
func newActionID(now time.Time) string { return leastID(now) + strings.ToLower(rand.Text()[:9]) }

// leastID returns how the IDs of that moment begin.
func leastID(at time.Time) string {
	var clock [idClockWidth]byte
	for i, micros := len(clock)-1, at.UnixMicro(); i >= 0; i, micros = i-1, micros>>5 {
		clock[i] = idDigits[micros&31]
	}
	return "act_" + string(clock[:])
}

// timeOf reverses newActionID.
func timeOf(id string) time.Time {
	var micros int64
	for _, digit := range id[len("act_"):][:idClockWidth] {
		micros = micros<<5 | int64(strings.IndexRune(idDigits, digit))
	}
	return time.UnixMicro(micros)
}

func idRangeKey(project, lastID string) string { return root + "id-ranges/" + project + "/" + lastID }

// idRange stands in the index of IDs for a whole segment.
type idRange struct {
	FirstID string `json:"first_id"`
	LastID  string `json:"last_id"`
	Segment ref    `json:"segment"`
}

// located is an entry of an index of IDs.
type located struct {
	id string
	at ref
}

// afterAllIDs is the end of a range that has none.
const afterAllIDs = "~"

// indexed returns the first limit entries under prefix, with IDs from from and before to.
func (l *Ledger) indexed(ctx context.Context, prefix, from, to string, limit int) ([]located, error) {
	kvs, err := l.readRange(ctx, prefix+from, prefix+to, clientv3.WithLimit(int64(limit)))
	if err != nil {
		return nil, err
	}
	found := make([]located, len(kvs))
	for i, kv := range kvs {
		found[i].id = string(kv.Key[len(prefix):])
		if err := decode(kv, &found[i].at); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// locate is indexed for all of a project's actions, archived ones too.
func (l *Ledger) locate(ctx context.Context, project, from, to string, limit int) ([]located, error) {
	// etcd comes first, since IDs only ever move from there to the archive.
	found, err := l.indexed(ctx, idKey(project, ""), from, to, limit)
	if err != nil || len(found) == limit && found[limit-1].id == from {
		return found, err
	}
	end := clientv3.GetPrefixRangeEnd(idRangeKey(project, ""))
	for item, err := range scanRange[idRange](ctx, l, idRangeKey(project, from), end) {
		if err != nil {
			return nil, err
		}
		if len(found) == limit {
			to = found[limit-1].id
		}
		if from >= to || leastID(timeOf(item.value.LastID).Add(-maxSegmentSpan)) >= to {
			break
		}
		if item.value.FirstID >= to {
			continue
		}
		more, err := l.locateIn(ctx, item.value.Segment, from, to)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
		slices.SortFunc(found, func(a, b located) int { return strings.Compare(a.id, b.id) })
		found = slices.Compact(found)
		found = found[:min(len(found), limit)]
	}
	return found, nil
}

func (l *Ledger) locateIn(ctx context.Context, last ref, from, to string) (found []located, _ error) {
	s, err := l.segmentOf(ctx, last)
	if err != nil || s == nil {
		return nil, err
	}
	entries, err := l.table(ctx, s)
	for i, entry := range entries {
		if from <= entry.ID && entry.ID < to {
			found = append(found, located{entry.ID, ref{s.Family, s.First + uint64(i)}})
		}
	}
	return found, err
}

// completeID returns the one ID that prefix begins. If there is none, it returns prefix.
func (l *Ledger) completeID(ctx context.Context, project, prefix string) (string, error) {
	if !api.IsIDPrefix(prefix) {
		return prefix, nil
	}
	found, err := l.locate(ctx, project, prefix, prefix+afterAllIDs, api.MaxCandidates+1)
	if err != nil || len(found) == 0 {
		return prefix, err
	}
	if len(found) == 1 {
		return found[0].id, nil
	}
	var ids []string
	for _, candidate := range found {
		ids = append(ids, candidate.id)
	}
	return "", api.Ambiguous("action", prefix, ids)
}
