package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// slow is the bytes a second that the link to the slow store carries.
const slow = 25 * mib

// measureRemote moves the store behind a bucket, and starts hostd and the pager
// afresh, with no cache, for each sample.
func measureRemote(l *lab, samples int) []report.Result {
	g, h := l.guest(standard), l.hostd
	resting := must(h.Client.Sessions.Create(l.ctx, api.SessionCreate{CheckpointID: g.checkpointID, DesiredState: api.DesiredSuspended}))
	unlearned := l.checkpoint(resting).ID
	l.purge(resting)
	check(h.Shutdown())
	l.forgetWorkingSet(unlearned)

	b := l.restartBehindBucket()
	fork := func(checkpointID string, rate int64, details *report.Result) float64 {
		check(h.Shutdown())
		check(os.RemoveAll(filepath.Join(h.DataDir, "cache")))
		b.bytesPerSecond.Store(rate)
		h.Restart(l.step)
		requests, bytes := b.requests.Load(), b.bytes.Load()
		took := l.timeFork(g, checkpointID, details)
		if details != nil {
			details.Note("requests", float64(b.requests.Load()-requests))
			details.Note("fetched, MiB", float64(b.bytes.Load()-bytes)/mib)
		}
		return took
	}

	remote, prefetch := report.Result{Row: "remote", Unit: "ms"}, report.Result{Row: "prefetch", Unit: "ms"}
	byTurns(samples, func() {
		b.bytesPerSecond.Store(slow)
		bytes := b.bytes.Load()
		fetch := timed(func() { l.download(b, g.packs) })
		remote.Note("the baseline's download, ms", fetch)
		remote.Note("the baseline's download, MiB", float64(b.bytes.Load()-bytes)/mib)
		remote.Baseline = append(remote.Baseline, fetch+l.timeBare(nil))
	}, func() {
		remote.Measured = append(remote.Measured, fork(g.checkpointID, slow, &remote))
	}, func() {
		prefetch.Baseline = append(prefetch.Baseline, fork(unlearned, 0, nil))
	}, func() {
		prefetch.Measured = append(prefetch.Measured, fork(g.checkpointID, 0, &prefetch))
	})
	return []report.Result{remote, prefetch}
}

// restartBehindBucket moves the store for the rest of the run. hostd must have been shut down.
func (l *lab) restartBehindBucket() *bucket {
	h, b := l.hostd, serveBucket(l.outside, l.storeDir())
	h.Flags = slices.Concat(h.Flags, []string{"--store", "s3://" + bucketName, "--store-endpoint", b.URL, "--store-region", "local"})
	h.Env = append(h.Env, "AWS_ACCESS_KEY_ID=bench", "AWS_SECRET_ACCESS_KEY=bench")
	h.Restart(l.step)
	return b
}

// download is the least that fetching a snapshot could cost: its compressed
// packs, several at a time, neither unpacked nor kept.
func (l *lab) download(b *bucket, packs []string) {
	each(len(packs), 8, func(i int) {
		resp, err := b.Client().Do(must(http.NewRequestWithContext(l.ctx, http.MethodGet, b.URL+"/"+bucketName+"/"+packs[i], nil)))
		check(err)
		defer resp.Body.Close()
		must(io.Copy(io.Discard, resp.Body))
		if resp.StatusCode != http.StatusOK {
			panic(fmt.Errorf("%s: %s", packs[i], resp.Status))
		}
	})
}

// forgetWorkingSet leaves a checkpoint with nothing to prefetch, for good. hostd must not be running.
func (l *lab) forgetWorkingSet(checkpointID string) {
	member := must(etcd.Start(l.ctx, filepath.Join(l.hostd.DataDir, "etcd")))
	defer member.Close()
	must(catalog.New(member.Client).Checkpoints.Update(l.ctx, api.DefaultProject, checkpointID, func(c *catalog.Checkpoint) error {
		c.Snapshot.WorkingSet, c.Snapshot.WorkingSetIsOwn = store.Image{}, true
		return nil
	}))
}
