package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func TestUsersAreResolvedByNameOrNumber(t *testing.T) {
	const passwd = "# comment\nroot:x:0:0::/root:/bin/sh\nbroken:x:what:1::/:\napp:x:1000:1001::/home/app:/bin/sh\r\n"
	const group = "root:x:0:\nstaff:x:50:other,app\napps:x:60:application\n"
	for _, c := range []struct{ spec, passwd, want string }{
		{"", "", "0 [0] /root"},
		{"app", passwd, "1000 [1001 50] /home/app"},
		{"1000", passwd, "1000 [1001 50] /home/app"},
		{"app:apps", passwd, "1000 [60] /home/app"},
		{":7", passwd, "0 [7] /root"},
		{"65532:65532", "", "65532 [65532] /"},
		{"app", "", `no user "app"`},
		{"broken", passwd, `no user "broken"`},
		{"4294967295", passwd, "no user"},
		{"app:wheel", passwd, `no group "wheel"`},
	} {
		a, err := resolveAccount(c.spec, c.passwd, group)
		got := fmt.Sprintf("%d %v %s", a.Uid, a.Groups, a.home)
		if (err == nil && (got != c.want || a.Gid != a.Groups[0])) || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q: got %s, %v; want %s", c.spec, got, err, c.want)
		}
	}
}

func TestOnlyResultsThatNobodyAwaitsAreForgotten(t *testing.T) {
	var cs commands
	add := func(id string, detached bool, size int, read bool) *command {
		c := &command{Command: guest.Command{ID: id, Detached: detached}, output: newOutput(detached)}
		c.output.write(api.Stdout, make([]byte, size))
		c.output.finish(0, false)
		c.output.delivered, c.output.lastRead = read, time.Now().Add(-2*retryPatience)
		cs.all = append(cs.all, c)
		return c
	}
	kept := func(id string) bool { return slices.ContainsFunc(cs.all, func(c *command) bool { return c.ID == id }) }
	add(guest.WorkloadID, true, 1, true)
	add("job", true, 1, false)
	add("unread", false, 1, false)
	add("read", false, 1, true)
	slow := add("slow", false, 1, true)
	for range keepEnded {
		add("filler", false, 1, true)
	}
	slow.output.finish(0, false)
	cs.dropOldest(false)
	if !kept("job") || !kept("unread") || !kept("slow") || kept("read") {
		t.Errorf("kept job %t, unread %t, slow %t, read %t", kept("job"), kept("unread"), kept("slow"), kept("read"))
	}
	for range keepEndedBytes / outputLimit {
		add("large", true, outputLimit, true)
	}
	cs.dropOldest(true)
	if !kept(guest.WorkloadID) || kept("job") {
		t.Errorf("kept the workload %t, job %t", kept(guest.WorkloadID), kept("job"))
	}
}
