package etcd

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func TestWatchOutlivesManyOthersThatEndAtOnce(t *testing.T) {
	member := startMember(t, t.TempDir())
	defer member.Close()
	ctx, giveUp := context.WithTimeout(t.Context(), time.Minute)
	defer giveUp()
	lasting := member.Client.Watch(ctx, "key")
	for round := range 10 {
		others, end := context.WithCancel(ctx)
		for range 2000 {
			member.Client.Watch(others, "other", clientv3.WithCreatedNotify())
		}
		end()
		if _, err := member.Client.Put(ctx, "key", ""); err != nil {
			t.Fatal(err)
		}
		if resp := <-lasting; len(resp.Events) != 1 {
			t.Fatalf("round %d: the watch gave %v", round, resp)
		}
	}
}
