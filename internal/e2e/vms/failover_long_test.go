//go:build long

package vms

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// startMember returns the address of a lone etcd member.
func startMember(t *testing.T) string {
	config := embed.NewConfig()
	clients, peers := []url.URL{{Scheme: "http", Host: testhost.FreeAddress()}}, []url.URL{{Scheme: "http", Host: testhost.FreeAddress()}}
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = clients, clients, peers, peers
	config.Dir, config.LogLevel, config.InitialCluster = t.TempDir(), "fatal", config.InitialClusterFromName(config.Name)
	member := testhost.Must(embed.StartEtcd(config))(t)
	t.Cleanup(member.Close)
	<-member.Server.ReadyNotify()
	return clients[0].Host
}

func TestLongNoTwoExecutionsSendWithRealVMs(t *testing.T) {
	member, dir := startMember(t), t.TempDir()
	pair := testhost.StartPair(t, func(c *testhost.Cable) []string {
		return []string{"--etcd", "http://" + c.To(member), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key")}
	})
	h := pair.Hosts[0]
	agent := h.StartAgent(t, h.Small(t), "5s")
	var acknowledged []*api.Checkpoint
	for i, at := range rand.New(rand.NewPCG(1, 0)).Perm(len(testhost.Faults)) {
		running, other := pair.Running(agent)
		running.Sh(t, agent.Session, fmt.Sprint("echo ", i, " > /dev/shm/round"))
		acknowledged = append(acknowledged, running.Checkpoint(t, agent.Session))
		pair.Lose(agent, testhost.Faults[at])
		equal(t, "the round that it remembers", other.Sh(t, agent.Session, "cat /dev/shm/round"), fmt.Sprint(i))
	}
	agent.Audit(h)

	if err := h.Client.Sessions.Purge(t.Context(), agent.Session.ID); err != nil {
		t.Fatal(err)
	}
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{}))(t) // it would wait for a pin that had leaked
	for _, c := range acknowledged {
		equal(t, "the integrity of "+c.Name, testhost.Must(h.Client.Verify(t.Context(), c.ID, api.VerifyFull))(t).Integrity, api.IntegrityOK)
	}
	equal(t, "recovery points left", len(testhost.Must(h.Client.Checkpoints.Find(t.Context(), client.Filter{Automatic: true}))(t)), 0)
	testhost.Eventually(t, "nothing of any VM is left", func() bool { return len(pair.Hosts[0].Traces())+len(pair.Hosts[1].Traces()) == 0 })
}
