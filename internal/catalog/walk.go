package catalog

import (
	"context"
	"iter"
	"slices"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	// crowded is how many keys a range may have before it is worth dividing.
	crowded = 8 * PageSize
	// surveyKeys is the most keys that are read to divide a range.
	surveyKeys = 64 * PageSize
	// maxLandmarks is enough for three million keys.
	maxLandmarks = 1 << 14
)

// A walker reads ranges of keys a page at a time. It is safe for concurrent use.
//
// etcd counts every key of a range, whatever the limit, so a page of a long range
// costs as much as the range is long. A walker remembers landmarks, which are keys
// that it has seen a page apart, and ends each read at one. They only say where to
// cut, so one that is out of date costs time and changes no result.
type walker struct {
	etcd *clientv3.Client

	mu        sync.Mutex
	landmarks []string // sorted
}

// span is the keys from one, up to but not including another.
type span struct{ from, to string }

func under(prefix string) span { return span{prefix, clientv3.GetPrefixRangeEnd(prefix)} }

// after returns the part of s that follows key.
func (s span) after(key string) span { return span{max(s.from, key+"\x00"), s.to} }

// pages ranges over s in pages of up to size keys. It stops after an error.
func (w *walker) pages(ctx context.Context, s span, size int, opts ...clientv3.OpOption) iter.Seq2[[]*mvccpb.KeyValue, error] {
	return func(yield func([]*mvccpb.KeyValue, error) bool) {
		for rest, stride := s, 2; rest.from < rest.to; {
			part := w.cut(rest, stride)
			resp, err := get(ctx, w.etcd, part.from, append(slices.Clip(opts), clientv3.WithRange(part.to), clientv3.WithLimit(int64(size)))...)
			if err == nil && resp.Count > crowded {
				err = w.survey(ctx, part)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(resp.Kvs, nil) {
				return
			}
			if resp.More {
				rest, stride = rest.after(string(resp.Kvs[len(resp.Kvs)-1].Key)), 2
			} else {
				// Keys have been deleted here, so look further at a time.
				rest.from, stride = part.to, 2*stride
			}
		}
	}
}

// each is pages, one key at a time.
func (w *walker) each(ctx context.Context, s span, opts ...clientv3.OpOption) iter.Seq2[*mvccpb.KeyValue, error] {
	return func(yield func(*mvccpb.KeyValue, error) bool) {
		for page, err := range w.pages(ctx, s, PageSize, opts...) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, kv := range page {
				if !yield(kv, nil) {
					return
				}
			}
		}
	}
}

// cut returns the beginning of s, which passes up to stride landmarks.
func (w *walker) cut(s span, stride int) span {
	w.mu.Lock()
	defer w.mu.Unlock()
	next, _ := slices.BinarySearch(w.landmarks, s.from)
	if next+stride < len(w.landmarks) {
		s.to = min(s.to, w.landmarks[next+stride])
	}
	return s
}

// survey replaces the landmarks at the beginning of s.
func (w *walker) survey(ctx context.Context, s span) error {
	resp, err := get(ctx, w.etcd, s.from, clientv3.WithRange(s.to), clientv3.WithKeysOnly(), clientv3.WithLimit(surveyKeys))
	if err != nil || len(resp.Kvs) == 0 {
		return err
	}
	var found []string
	for page := range slices.Chunk(resp.Kvs, PageSize) {
		found = append(found, string(page[len(page)-1].Key))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.landmarks) > maxLandmarks {
		w.landmarks = nil
	}
	first, _ := slices.BinarySearch(w.landmarks, s.from)
	end, _ := slices.BinarySearch(w.landmarks, found[len(found)-1]+"\x00")
	w.landmarks = slices.Replace(w.landmarks, first, end, found...)
	return nil
}

// scan ranges over the keys under prefix at a revision, or the latest if that is 0.
func scan(ctx context.Context, etcd *clientv3.Client, prefix string, revision int64) iter.Seq2[*mvccpb.KeyValue, error] {
	return (&walker{etcd: etcd}).each(ctx, under(prefix), clientv3.WithRev(revision))
}

// getEach reads many keys in few calls. A key that is absent gives nil.
func getEach(ctx context.Context, etcd *clientv3.Client, keys []string) ([]*mvccpb.KeyValue, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var found []*mvccpb.KeyValue
	for some := range slices.Chunk(keys, maxOps) {
		gets := make([]clientv3.Op, len(some))
		for i, key := range some {
			gets[i] = clientv3.OpGet(key)
		}
		resp, err := etcd.Txn(ctx).Then(gets...).Commit()
		if err != nil {
			return nil, unavailable(err)
		}
		for _, answer := range resp.Responses {
			found = append(found, append(answer.GetResponseRange().GetKvs(), nil)[0])
		}
	}
	return found, nil
}
