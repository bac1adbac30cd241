//go:build long

package suite

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gc"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

func TestLongCollectionSurvivesAKillAtEveryPoint(t *testing.T) {
	h := testhost.Start(t)
	a := newAgent(t, h)
	a.advance(1)
	for _, point := range gc.Points {
		a.advance(1)
		last := a.advance(1)
		h.Env = []string{failpoint.Env + "=" + point}
		h.Restart(t)
		ctx, cancel := context.WithCancel(t.Context())
		go func(exited <-chan struct{}) { <-exited; cancel() }(h.Exited())
		if report, err := h.Client.GC(ctx, api.GCRequest{}); ctx.Err() == nil {
			t.Fatalf("%s was not reached: %+v, %v", point, report, err)
		}
		h.Env = nil
		h.Restart(t)
		a.wantRestores(last)
	}
	cairnGC(t, h)
	a.wantAllRestore(1)
	if left, _ := filepath.Glob(h.DataDir + "/store/condemned/*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if again := cairnGC(t, h); again.CompactedPacks > 0 {
		t.Errorf("the collection after the crashes did not finish their work: %+v", again)
	}
}

func TestLongBackgroundCollectionBesideCapturesAndForksOnS3(t *testing.T) {
	s3 := s3test.Start(t)
	h := testhost.Start(t, append(s3.Flags("a/b"), "--gc-interval", "50ms", "--cache-mib", "0")...)
	a := newAgent(t, h)
	for step := range 20 {
		if c := a.advance(2); step%4 == 3 {
			a.Session = h.Fork(t, c)
		}
	}
	for _, c := range testhost.Must(h.Client.Checkpoints.List(t.Context()))(t) {
		a.wantRestores(&c)
	}
	if log := h.Log(); !strings.Contains(log, "collected the store") || strings.Contains(log, "level=ERROR") {
		t.Error("the log shows no collection, or an error")
	}
}

func TestLongKeysFromTheEnvironmentStaySecretAndOutlastIt(t *testing.T) {
	s3 := s3test.Start(t)
	for _, variable := range s3.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	h := testhost.Start(t, "--store", s3test.Location("x"))
	for _, variable := range s3.Env() {
		name, _, _ := strings.Cut(variable, "=")
		check(t, os.Unsetenv(name))
	}
	a := newAgent(t, h)
	hash := a.step()
	files := testhost.Must(filepath.Glob("/proc/[0-9]*/cmdline"))(t)
	for _, pid := range h.VMMs() {
		files = append(files, fmt.Sprintf("/proc/%d/environ", pid))
	}
	for _, file := range append(files, h.DataDir+"/host.json", h.DataDir+"/pager.log", h.DataDir+"/../hostd.log") {
		if text, _ := os.ReadFile(file); bytes.Contains(text, []byte(s3test.SecretKey)) {
			t.Errorf("%s holds the secret", file)
		}
	}
	check(t, h.Shutdown())
	check(t, os.RemoveAll(h.DataDir+"/cache"))
	h.Flags = append(h.Flags, "--store-endpoint", s3.Endpoint)
	h.Restart(t)
	if got := h.Sh(t, a.Session, hashes); got != hash {
		t.Errorf("the session woke with the hash %s, not %s", got, hash)
	}
}

// wantSurvives checks that a fault fails a checkpoint and a suspension, and harms nothing.
func (a *agent) wantSurvives(cause string, begin, mend func()) {
	a.t.Helper()
	ctx, hash := a.t.Context(), a.step()
	execution := testhost.Must(a.h.Client.Sessions.Get(ctx, a.ID))(a.t).ExecutionID
	begin()
	_, err := a.h.Client.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: a.ID})
	wantCause(a.t, err, cause)
	_, err = a.h.Client.Sessions.Update(ctx, a.ID, api.SessionUpdate{DesiredState: new(api.DesiredSuspended)})
	wantCause(a.t, err, cause)
	mend()
	if s := testhost.Must(a.h.Client.Sessions.Get(ctx, a.ID))(a.t); s.State != api.SessionRunning || s.ExecutionID != execution {
		a.t.Fatalf("the session is %s in execution %s", s.State, s.ExecutionID)
	}
	if got := a.h.Sh(a.t, a.Session, hashes); got != hash {
		a.t.Fatalf("the session has the hash %s, not %s", got, hash)
	}
	a.wantRestores(a.advance(0))
}

func TestLongStoreThatIsDownOrStalledLeavesTheSessionAlive(t *testing.T) {
	s3 := s3test.Start(t)
	link := s3.Link(t)
	h := testhost.Start(t, append(s3.FlagsVia(link.Endpoint, "x"), "--store-timeout", "3s")...)
	a := newAgent(t, h)
	for fault, cause := range map[s3test.Fault]string{s3test.Down: "the store is unreachable", s3test.Stalled: "timeout"} {
		a.wantSurvives(cause, func() { link.Set(fault) }, func() { link.Set(s3test.Sound) })
	}
}

func mountSmall(t *testing.T, size string) string {
	dir := testhost.Must(os.MkdirTemp("", "small"))(t)
	check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)); check(t, os.Remove(dir)) })
	return dir
}

// fill uses up a file system's space, until the returned function is called.
func fill(t *testing.T, dir string) (free func()) {
	var stat unix.Statfs_t
	check(t, unix.Statfs(dir, &stat))
	ballast := testhost.Must(os.CreateTemp(dir, "ballast"))(t)
	defer ballast.Close()
	for size := int64(stat.Bavail) * stat.Bsize; unix.Fallocate(int(ballast.Fd()), 0, 0, size) != nil && size > mib; size -= mib {
		t.Log("something else took some of the space")
	}
	for block := make([]byte, 4096); ; {
		if _, err := ballast.WriteAt(block, testhost.Must(ballast.Stat())(t).Size()); err != nil {
			break
		}
	}
	t.Cleanup(func() { _ = os.Remove(ballast.Name()) }) // if the test has failed
	return func() { check(t, os.Remove(ballast.Name())) }
}

func TestLongFullStoreLeavesTheSessionAliveAndCanBeCollected(t *testing.T) {
	small := mountSmall(t, "256m")
	h := testhost.Start(t, "--store", small+"/store")
	a := newAgent(t, h)
	check(t, h.Client.Checkpoints.Purge(t.Context(), a.advance(0).ID))
	var free func()
	a.wantSurvives("no space left", func() { free = fill(t, small) }, func() {
		if report := cairnGC(t, h); report.FreedBytes < 2*mib {
			t.Errorf("collecting a full store: %+v", report)
		}
		free()
	})
}

func TestLongFullDataDirectoryLeavesTheSessionAlive(t *testing.T) {
	store, small := t.TempDir(), mountSmall(t, "1g")
	t.Setenv("TMPDIR", small)
	h := testhost.Start(t, "--store", store)
	a := newAgent(t, h)
	var free func()
	a.wantSurvives("no space left", func() {
		h.Sh(t, a.Session, "mkfifo /dev/shm/go; (read x </dev/shm/go; dd if=/dev/urandom of=/big bs=1M count=8 conv=fsync; echo $? >/dev/shm/done) >/dev/null 2>&1 &")
		free = fill(t, small)
		h.Sh(t, a.Session, "echo >/dev/shm/go")
		awaitStall(t, h)
	}, func() {
		free()
		if code := h.Sh(t, a.Session, "until [ -s /dev/shm/done ]; do usleep 50000; done; cat /dev/shm/done"); code != "0" {
			t.Errorf("the guest's write ended with %s", code)
		}
	})
}

func TestLongCorruptChunksComeFromTheCacheOrFailWithTheCause(t *testing.T) {
	s3, ctx := s3test.Start(t), t.Context()
	h := testhost.Start(t, s3.Flags("x")...)
	a := newAgent(t, h)
	spared := map[string]bool{}
	// harm flips a bit in each 8 KiB of the packs that are new since the last call.
	harm := func(really bool) {
		for o := range s3.Client.ListObjectsIter(ctx, s3test.Bucket, minio.ListObjectsOptions{Prefix: "x/packs/"}) {
			check(t, o.Err)
			if really && !spared[o.Key] && o.Size > mib {
				var data bytes.Buffer
				testhost.Must(data.ReadFrom(testhost.Must(s3.Client.GetObject(ctx, s3test.Bucket, o.Key, minio.GetObjectOptions{}))(t)))(t)
				for at := 100; at < data.Len()*9/10; at += 8 << 10 {
					data.Bytes()[at] ^= 1
				}
				testhost.Must(s3.Client.PutObject(ctx, s3test.Bucket, o.Key, &data, int64(data.Len()), minio.PutObjectOptions{}))(t)
			}
			spared[o.Key] = true
		}
	}
	forget := func() {
		check(t, h.Shutdown())
		check(t, os.RemoveAll(h.DataDir+"/cache"))
		h.Restart(t)
	}
	harm(false)
	healed := a.advance(0)
	harm(true)
	a.wantRestores(healed) // its verification stores the cache's copies
	check(t, h.Client.Sessions.Purge(ctx, a.ID))
	forget()
	a.wantRestores(healed)

	a.Session = h.Fork(t, healed)
	harm(false)
	lost := a.advance(0)
	harm(true)
	check(t, h.Client.Sessions.Purge(ctx, a.ID))
	forget()
	fork, err := h.Client.Sessions.Create(ctx, api.SessionCreate{CheckpointID: lost.ID})
	if err == nil {
		_, err = h.Client.WaitSession(ctx, fork.ID)
	}
	wantCause(t, err, "corrupt")
	if found := testhost.Must(h.Client.Verify(ctx, lost.ID, api.VerifyQuick))(t); found.Integrity != api.IntegrityCorrupt {
		t.Errorf("got %+v", found)
	}
}
