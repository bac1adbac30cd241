package vms

import (
	"crypto/md5"
	"fmt"
	"hash/fnv"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// fromDisk makes the next reads come from the disk, not from restored memory.
const fromDisk = "sync; echo 3 > /proc/sys/vm/drop_caches; "

func TestTemplateHasItsFilesEnvironmentAndSetup(t *testing.T) {
	h, s := session(t)
	got := h.Sh(t, s, `f='/opt/a dir/naïve $(file)'; cat "$f" /set-up; stat -c %a "$f"; echo "$GREETING"`)
	equal(t, "the guest", got, "placed\nfrom the template\n640\nfrom the template")
}

func TestProcessTmpfsAndUnsyncedWriteSurviveARestore(t *testing.T) {
	h, s := session(t)
	token := h.Sh(t, s, ask("/token"))
	h.Sh(t, s, ask("/count")+"; echo tmpfs > /dev/shm/note; echo synced > /synced; sync; echo unsynced > /unsynced")
	c := h.Checkpoint(t, s)
	h.Sh(t, s, ask("/count")+"; echo later | tee /dev/shm/note /synced /unsynced /new; sync; killall workload")

	restore := h.Restore(t, s, c)
	equal(t, "the process's token", h.Sh(t, s, ask("/token")), token)
	equal(t, "the process's count", h.Sh(t, s, ask("/count")), "2")
	equal(t, "the files", h.Sh(t, s, fromDisk+"cat /dev/shm/note /synced /unsynced; test ! -e /new"), "tmpfs\nsynced\nunsynced")
	after := testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t)
	if after.ExecutionID == s.ExecutionID || after.Epoch <= s.Epoch {
		t.Errorf("the restore kept execution %s, or epoch %d", after.ExecutionID, after.Epoch)
	}

	// What the rollback replaced is not lost.
	safety := testhost.Must(h.Client.Undelete(t.Context(), restore.SafetyCheckpointID))(t)
	equal(t, "the safety checkpoint", h.Sh(t, h.Fork(t, safety), "cat /dev/shm/note"), "later")
}

func TestForksDoNotSeeEachOthersWrites(t *testing.T) {
	h, source := session(t)
	h.Sh(t, source, "echo start | tee /dev/shm/note /note")
	c := h.Checkpoint(t, source)
	copies := []*api.Session{source, h.Fork(t, c), h.Fork(t, c)}
	for i, s := range copies {
		h.Sh(t, s, fmt.Sprintf("echo %d | tee -a /dev/shm/note /note; sync; %s", i, ask(fmt.Sprintf("/dirty?runs=8&seed=%d", i))))
	}
	for i, s := range copies {
		equal(t, "files", h.Sh(t, s, fromDisk+"cat /dev/shm/note /note"), fmt.Sprintf("start\n%d\nstart\n%[1]d", i))
		want := newModel()
		want.dirty(8, uint64(i))
		equal(t, "memory", h.Sh(t, s, ask("/hash")), want.memoryHash())
	}
	equal(t, "a later fork", h.Sh(t, h.Fork(t, c), fromDisk+"cat /dev/shm/note /note"), "start\nstart")
}

// model is what the workload's memory and file should hold.
type model struct{ memory, file []byte }

func newModel() *model {
	m := &model{memory: make([]byte, heldMiB<<20), file: make([]byte, heldMiB<<20)}
	pattern.Fill(m.memory, 0)
	return m
}

func (m *model) dirty(runs int, seed uint64) {
	for offset, run := range pattern.Runs(len(m.memory), runs, seed) {
		copy(m.memory[offset:], run)
		copy(m.file[offset:], run)
	}
}

func (m *model) memoryHash() string {
	hash := fnv.New64a()
	hash.Write(m.memory)
	return fmt.Sprintf("%x", hash.Sum64())
}

func (m *model) hashes() string { return fmt.Sprintf("%s\n%x  /data", m.memoryHash(), md5.Sum(m.file)) }

func TestMemoryAndDiskMatchAfterTwentyIncrementalCheckpoints(t *testing.T) {
	h, s := session(t)
	h.Sh(t, s, fmt.Sprintf("truncate -s %dM /data", heldMiB))
	want, expected := newModel(), map[*api.Checkpoint]string{}
	for step := 1; step <= 20; step++ {
		// Some steps leave their writes in the guest's cache, and some on the disk.
		h.Sh(t, s, ask(fmt.Sprintf("/dirty?runs=8&seed=%d&file=/data", step))+strings.Repeat("; sync", step%2))
		want.dirty(8, uint64(step))
		c := h.Checkpoint(t, s)
		if limit := int64(c.MemoryMiB) << 20 / 10; c.ChangedBytes == 0 || c.ChangedBytes > limit {
			t.Errorf("checkpoint %d took %d bytes as changed, where 1 MiB was dirtied", step, c.ChangedBytes)
		}
		if step == 7 || step == 20 {
			expected[c] = want.hashes()
		}
		if step == 10 {
			s = h.Fork(t, c) // the chain crosses from one execution to another
		}
	}
	for c, hashes := range expected {
		equal(t, "the hashes", h.Sh(t, h.Fork(t, c), ask("/hash")+"; echo; "+fromDisk+"md5sum /data"), hashes)
		verified := testhost.Must(h.Client.Verify(t.Context(), c.ID, api.VerifyFull))(t)
		equal(t, "integrity", verified.Integrity, api.IntegrityOK)
	}
}

func TestEveryWriteSurvivesTwentySuspends(t *testing.T) {
	h, s := session(t)
	var want []string
	for i := range 20 {
		h.Sh(t, s, fmt.Sprintf("echo %d | tee -a /dev/shm/log /log > /file-%[1]d", i))
		want = append(want, fmt.Sprint(i))
		equal(t, "state", h.Desire(t, s, api.DesiredSuspended).State, api.SessionSuspended)
		equal(t, "VMMs of a suspended session", len(h.VMMs()), 0)
		equal(t, "state", h.Desire(t, s, api.DesiredActive).State, api.SessionRunning)
	}
	for _, script := range []string{"cat /dev/shm/log", fromDisk + "cat /log", "cat /file-? /file-??"} {
		equal(t, script, h.Sh(t, s, script), strings.Join(want, "\n"))
	}
}

func TestForkOfALargeGuestAnswersAfterReadingLittle(t *testing.T) {
	h := testhost.Shared(t)
	template := h.Template(t, "large", h.WorkloadSpec(t, 1024, 512))
	source := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	token := h.Sh(t, source, ask("/token"))
	if used := h.Sh(t, source, `awk '/^AnonPages/ { print ($2 >= 512 * 1024) }' /proc/meminfo`); used != "1" {
		t.Fatal("the guest does not hold 512 MiB")
	}

	fork := h.Fork(t, h.Checkpoint(t, source))
	equal(t, "the token", h.Sh(t, fork, ask("/token")), token)
	stats := testhost.Must(h.Client.SessionStats(t.Context(), fork.ID))(t)
	share := float64(stats.MemoryReadBytes) / float64(stats.MemoryBytes)
	t.Logf("the fork read %d MiB of %d (%.1f%%)", stats.MemoryReadBytes>>20, stats.MemoryBytes>>20, 100*share)
	if stats.MemoryBytes != 1<<30 || share == 0 || share >= 0.15 {
		t.Error("want some of 1 GiB read, and under 15%")
	}
}

// Firecracker writes a small change into its jail, and one too large for that to the pager.
func TestSmallAndLargeChangesBothReachTheNextCheckpoint(t *testing.T) {
	h := testhost.Shared(t)
	source := h.Session(t, api.SessionCreate{TemplateID: h.Template(t, "large", h.WorkloadSpec(t, 1024, 512)).ID})
	first := h.Checkpoint(t, source)

	// Asking for drift takes the changes from the VMM, and stores none of them.
	for seed, c := range []struct{ runs, leastMiB, mostMiB int64 }{{128, 7, 64}, {3000, 140, 300}} {
		h.Sh(t, source, ask(fmt.Sprintf("/dirty?runs=%d&seed=%d", c.runs, seed+1)))
		if mib := *testhost.Must(h.Client.Drift(t.Context(), first.ID))(t).SourceChangedBytes >> 20; mib < c.leastMiB || mib > c.mostMiB {
			t.Errorf("the drift is %d MiB after %d runs of 64 KiB, want %d to %d", mib, c.runs, c.leastMiB, c.mostMiB)
		}
	}
	second := h.Checkpoint(t, source)
	equal(t, "the memory's hash", h.Sh(t, h.Fork(t, second), ask("/hash")), h.Sh(t, source, ask("/hash")))
}

func TestForkOutlivesItsCheckpointSourceAndTemplate(t *testing.T) {
	h := testhost.Shared(t)
	template := testhost.Must(h.Build(t.Context(), "short-lived", api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: api.MinMemoryMiB, DiskMiB: api.MinDiskMiB, VCPUs: 2}))(t)
	source := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	h.Sh(t, source, "echo kept > /note")
	c := h.Checkpoint(t, source)
	for _, err := range []error{h.Client.Templates.Delete(t.Context(), template.ID), h.Client.Sessions.Purge(t.Context(), source.ID)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	fork := h.Fork(t, c)
	if err := h.Client.Checkpoints.Purge(t.Context(), c.ID); err != nil {
		t.Fatal(err)
	}
	h.Desire(t, fork, api.DesiredSuspended)
	h.Desire(t, fork, api.DesiredActive)
	equal(t, "the fork", h.Sh(t, fork, fromDisk+"cat /note; nproc"), "kept\n2")
}
