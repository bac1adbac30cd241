package etcd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
)

const smallQuota = 4 << 20

func startMember(t *testing.T, dir string) *Embedded {
	t.Helper()
	member, err := start(t.Context(), dir, smallQuota)
	if err != nil {
		t.Fatal(err)
	}
	return member
}

// fill writes to the keys that key names until etcd refuses.
func fill(t *testing.T, member *Embedded, key func(int) string) {
	t.Helper()
	for i := 0; ; i++ {
		_, err := member.Client.Put(t.Context(), key(i), strings.Repeat("x", 32<<10))
		if errors.Is(err, rpctypes.ErrNoSpace) {
			return
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func mend(t *testing.T, member *Embedded) {
	t.Helper()
	mender := NewMender(member.Client)
	condition, err := mender.Check(t.Context())
	if !condition.Alarmed {
		t.Fatalf("no alarm was seen: %v", err)
	}
	cleared, err := mender.Mend(t.Context())
	if !cleared {
		t.Fatalf("the alarm was not cleared: %v", err)
	}
	_, err = member.Client.Put(t.Context(), "after", "")
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMemberIsHalfFullOnlyOnceItHoldsData(t *testing.T) {
	member := startMember(t, t.TempDir())
	defer member.Close()
	mender := NewMender(member.Client)
	empty, err := mender.Check(t.Context())
	if err != nil || empty != (Condition{}) {
		t.Fatalf("an empty member: %+v, %v", empty, err)
	}
	fill(t, member, strconv.Itoa)
	full, err := mender.Check(t.Context())
	if err != nil || !full.HalfFull {
		t.Fatalf("a full member: %+v, %v", full, err)
	}
}

func TestMendingDropsOldRevisions(t *testing.T) {
	member := startMember(t, t.TempDir())
	defer member.Close()
	fill(t, member, func(int) string { return "one key" })
	mend(t, member)
}

func TestRestartGivesAFullMemberRoom(t *testing.T) {
	dir := t.TempDir()
	member := startMember(t, dir)
	// How many free pages the file has depends on how its writes were batched, so
	// whatever room mending finds is filled too.
	var err error
	for round := 0; err == nil && round < 100; round++ {
		fill(t, member, func(i int) string { return fmt.Sprint(round, "/", i) })
		_, err = NewMender(member.Client).Mend(t.Context())
	}
	member.Close()
	if !errors.Is(err, ErrFull) {
		t.Fatalf("mending a member with nothing to drop: %v", err)
	}
	member = startMember(t, dir)
	defer member.Close()
	mend(t, member)
}
