package events_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
)

func TestAHostsLifeIsInTheClustersLog(t *testing.T) {
	c, key := catalogtest.New(t)
	l, quiet, id := events.Log{Catalog: c}, slog.New(slog.DiscardHandler), api.NewID("hst")
	hosts := must(cluster.New(c, key, api.Host{ID: id, Name: "a"}))
	leave := must(hosts.Join(t.Context(), quiet))
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	for _, job := range l.Jobs() {
		running.Go(func() { job.Repeat(t.Context(), quiet) })
	}
	types := func() (all []string) {
		for _, e := range must(l.Latest(context.Background(), events.Query{Objects: []string{"a"}})).Items {
			all = append(all, e.Type)
		}
		return all
	}
	for _, state := range []api.HostState{api.HostDrained, api.HostDrained, api.HostActive} {
		must(hosts.SetState(t.Context(), id, state))
	}
	leave()
	testhost.Eventually(t, "the host is missed", func() bool { return slices.Contains(types(), "host.lost") })
	must(hosts.SetState(t.Context(), id, api.HostDead))
	check(hosts.Forget(t.Context(), id))
	if got, want := types(), []string{"host.joined", "host.drained", "host.enabled", "host.lost", "host.dead", "host.forgotten"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyAChangedQuotaIsAnEvent(t *testing.T) {
	l := newLog(t)
	for range 2 {
		must(l.Catalog.UpdateProject(t.Context(), "p", api.ProjectUpdate{MaxSessions: new(3)}))
	}
	if all, _ := readAll(t, l, events.Query{}); len(all) != 1 || all[0].Data["max_sessions"] != "3" {
		t.Errorf("got %v", all)
	}
}
