package hosts

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cli"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func suspendedSession(c *catalog.Catalog, name, hostID string) *catalog.Session {
	s := new(catalog.Session)
	s.Meta, s.HostID, s.State = c.Sessions.NewMeta(api.DefaultProject, api.Naming{Name: name}), hostID, api.SessionSuspended
	return s
}

// putAsReleased writes a session as 0.1.0 does, with no index entries.
func putAsReleased(t *testing.T, etcd *clientv3.Client, name, hostID string) string {
	c := catalog.New(etcd)
	s := suspendedSession(c, name, hostID)
	testhost.Must(etcd.Put(t.Context(), c.Sessions.Key(s.Project, s.ID), testhost.Must(catalog.Encode(s))(t)))(t)
	return s.ID
}

func TestListsHaveWhatAnOlderHostWrote(t *testing.T) {
	members, etcd := startSmallEtcd(t)
	before := putAsReleased(t, etcd, "before", "")
	h := testhost.Start(t, members.hostFlags(t)...)
	after := putAsReleased(t, etcd, "after", hostID(t, h))
	testhost.Eventually(t, "both are in the index", func() bool {
		entries := testhost.Must(etcd.Get(t.Context(), "/cairn/index/1/session/default/new/all/", clientv3.WithPrefix()))(t)
		return entries.Count == 2
	})
	found := testhost.Must(h.Client.Sessions.Find(t.Context(), client.Filter{Since: time.Unix(1, 0)}))(t)
	if len(found) != 2 || found[0].ID != after || found[1].ID != before {
		t.Errorf("the list has %+v", found)
	}
}

func TestFullEtcdListsAndDeletesWithoutItsIndex(t *testing.T) {
	_, etcd := startSmallEtcd(t)
	c := catalog.New(etcd)
	check(t, c.BuildIndex(t.Context()))
	indexed := testhost.Must(c.Sessions.Create(t.Context(), suspendedSession(c, "indexed", "a"), catalog.Request{}))(t).ID
	missed, damaged := putAsReleased(t, etcd, "missed", "a"), putAsReleased(t, etcd, "damaged", "a")
	testhost.Must(etcd.Put(t.Context(), c.Sessions.Key(api.DefaultProject, damaged), "{"))(t)
	fill(t, etcd, func(i int) string { return fmt.Sprint("/filler/", i) })

	if err := c.BuildIndex(t.Context()); !catalog.IsFull(err) {
		t.Fatalf("building the index: %v", err)
	}
	if err := c.BuildIndex(t.Context()); !errors.Is(err, catalog.ErrNoRoomForIndex) {
		t.Fatalf("building it from nothing: %v", err)
	}
	equal(t, "the entries left", testhost.Must(etcd.Get(t.Context(), "/cairn/index/", clientv3.WithPrefix(), clientv3.WithCountOnly()))(t).Count, 0)
	var found []string
	for s, err := range c.Sessions.Select(t.Context(), catalog.Query{HostID: "a"}, nil) {
		check(t, err)
		check(t, c.Sessions.Delete(t.Context(), s.Project, s.ID, nil))
		found = append(found, s.ID)
	}
	if want := slices.Sorted(slices.Values([]string{indexed, missed})); !slices.Equal(found, want) {
		t.Errorf("found %v, want %v", found, want)
	}
	testhost.Must(c.Sessions.DeleteUnreadable(t.Context(), api.DefaultProject, damaged))(t)
}

func TestDamagedSessionIsReportedUntilItIsPurged(t *testing.T) {
	members, etcd := startSmallEtcd(t)
	h := testhost.Start(t, members.hostFlags(t)...)
	c := catalog.New(etcd)
	for name, value := range map[string]string{"well": "", "damaged": "{", "newer": `{"format":2}`} {
		s := testhost.Must(c.Sessions.Create(t.Context(), suspendedSession(c, name, hostID(t, h)), catalog.Request{}))(t)
		if value != "" {
			testhost.Must(etcd.Put(t.Context(), c.Sessions.Key(s.Project, s.ID), value))(t)
		}
	}
	if found, err := h.Client.Sessions.List(t.Context()); len(found) != 1 || !api.HasCode(err, api.CodeDamaged) {
		t.Errorf("the list has %d, with %v", len(found), err)
	}
	terminal := func(wantCode int, args ...string) string {
		t.Helper()
		var out strings.Builder
		code := cli.Main("test", append(args, "--endpoint", h.Endpoint), nil, &out, &out)
		equal(t, fmt.Sprint("the exit code of ", args, " after ", out.String()), code, wantCode)
		return out.String()
	}
	says(t, terminal(0, "session", "list"), "well")
	says(t, terminal(0, "session", "list", "--state", "suspended"), "is left out")
	says(t, terminal(0, "project", "show"), "(2 unreadable)")
	says(t, terminal(2, "check"), "unreadable")
	says(t, terminal(1, "session", "delete", "damaged"), "purge it")
	says(t, terminal(1, "session", "delete", "newer", "--purge"), "upgrade hostd")
	terminal(0, "session", "delete", "damaged", "--purge")
	says(t, terminal(0, "project", "show"), "(1 unreadable)")
}
