package etcd

import (
	"errors"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestGuardFailsEveryCallOnceEtcdHasGoneBack(t *testing.T) {
	member := startMember(t, t.TempDir())
	defer member.Close()
	guard := NewGuard(member.Client, 5)
	_, err := guard.Client.Txn(t.Context()).If().Then(clientv3.OpPut("claim", "")).Else().Commit()
	if !errors.Is(err, ErrWentBack) {
		t.Fatalf("the first write: %v", err)
	}
	for range 10 {
		_, err := member.Client.Put(t.Context(), "other", "")
		if err != nil {
			t.Fatal(err)
		}
	}
	_, err = guard.Client.Get(t.Context(), "claim")
	if !errors.Is(err, ErrWentBack) {
		t.Fatalf("a read once the revision has caught up: %v", err)
	}
}
