package hosts

import (
	"crypto/x509"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// etcdCluster is real etcd members that ask for a client certificate.
type etcdCluster struct {
	members   []*embed.Etcd
	configs   []*embed.Config
	addresses []string
	// cert is everybody's, and its own authority.
	cert, key string
}

func startEtcd(t *testing.T, size int, changes ...func(*embed.Config)) *etcdCluster {
	dir := t.TempDir()
	tls := testhost.Must(transport.SelfCert(zap.NewNop(), filepath.Join(dir, "tls"), []string{"127.0.0.1:0", testhost.FreeAddress()}, 1, x509.ExtKeyUsageClientAuth))(t)
	tls.TrustedCAFile, tls.ClientCertAuth = tls.CertFile, true
	c := &etcdCluster{cert: tls.CertFile, key: tls.KeyFile}
	var everyone []string
	for i := range size {
		config := embed.NewConfig()
		config.Name, config.LogLevel, config.ClientTLSInfo = fmt.Sprint("member", i), "fatal", tls
		config.Dir = filepath.Join(dir, config.Name)
		clients, peers := []url.URL{{Scheme: "https", Host: testhost.FreeAddress()}}, []url.URL{{Scheme: "http", Host: testhost.FreeAddress()}}
		config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls, config.AdvertisePeerUrls = clients, clients, peers, peers
		for _, change := range changes {
			change(config)
		}
		c.configs, everyone, c.addresses = append(c.configs, config), append(everyone, config.Name+"="+peers[0].String()), append(c.addresses, clients[0].Host)
	}
	for i, config := range c.configs {
		config.InitialCluster = strings.Join(everyone, ",")
		c.members = append(c.members, testhost.Must(embed.StartEtcd(config))(t))
		t.Cleanup(func() { c.stop(i) })
	}
	for _, member := range c.members {
		<-member.Server.ReadyNotify()
	}
	return c
}

func (c *etcdCluster) stop(i int) {
	if member := c.members[i]; member != nil {
		member.Server.HardStop()
		member.Close()
		c.members[i] = nil
	}
}

// restart starts a member again, from whatever is in its directory.
func (c *etcdCluster) restart(t *testing.T, i int) {
	c.stop(i)
	c.members[i] = testhost.Must(embed.StartEtcd(c.configs[i]))(t)
	<-c.members[i].Server.ReadyNotify()
}

// hostFlags are for hosts that share this etcd, a store and a key.
func (c *etcdCluster) hostFlags(t *testing.T) []string {
	dir := t.TempDir()
	return append(c.flags(c.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
}

// flags are for a hostd that reaches the members at these addresses.
func (c *etcdCluster) flags(addresses ...string) []string {
	return []string{"--etcd", "https://" + strings.Join(addresses, ",https://"), "--etcd-ca-cert", c.cert, "--etcd-cert", c.cert, "--etcd-key", c.key}
}
