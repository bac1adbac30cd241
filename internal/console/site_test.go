package console_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/server"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

func must[T any](value T, err error) T { return gatewaytest.Must(value, err) }

// A site is the console and the API on a real etcd, with no VMs and no jobs, and one person signed in.
type site struct {
	*gatewaytest.Cluster
	t       testing.TB
	project string
	ledger  *ledger.Ledger
	url     string
	token   string
	browser *http.Client
}

func newSite(t testing.TB, c *gatewaytest.Cluster, project string) *site {
	s := &site{Cluster: c, t: t, project: project, browser: &http.Client{Jar: must(cookiejar.New(nil))}}
	s.ledger = ledger.New(ledger.Config{Catalog: c.Catalog, Key: c.Key, Store: c.Store, HostID: "console"})
	gate := must(gateway.New(t.Context(), gateway.Config{Catalog: c.Catalog, Ledger: s.ledger, Key: c.Key, LogDir: t.TempDir()}))
	t.Cleanup(func() { gate.Close() })
	log := slog.New(slog.DiscardHandler)
	public, _ := server.New(server.Config{
		Catalog: c.Catalog, Key: c.Key, Ledger: s.ledger, Gateway: gate, Log: log,
		Cluster:  must(cluster.New(c.Catalog, c.Key, api.Host{ID: api.NewID("hst")})),
		Sessions: &session.Manager{Config: session.Config{Catalog: c.Catalog, Gateway: gate}},
	})
	hostd := httptest.NewServer(public.Handler)
	t.Cleanup(hostd.Close)
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("tcp", hostd.Listener.Addr().String())
	}}
	guard := access.Guard{Catalog: c.Catalog, Key: c.Key}
	pages := httptest.NewServer(console.New(console.Config{Transport: transport, Guard: guard, Shells: new(console.Shells), Log: log}))
	t.Cleanup(pages.Close)
	s.url = pages.URL + api.ConsolePath
	token := must(guard.CreateToken(t.Context(), access.Local("me", project), api.TokenCreate{Role: api.RoleWrite}, catalog.Request{}))
	s.token = token.Secret
	s.send(http.MethodPost, "sign-in", "token="+s.token)
	return s
}

func (s *site) get(path string) string {
	s.t.Helper()
	return s.send(http.MethodGet, path, "")
}

func (s *site) send(method, path, form string) string {
	s.t.Helper()
	req := must(http.NewRequest(method, s.url+path, strings.NewReader(form)))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := s.browser.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	body := string(must(io.ReadAll(resp.Body)))
	if resp.StatusCode != http.StatusOK || resp.Request.URL.Path == api.ConsolePath+"sign-in" {
		s.t.Fatalf("%s gave %s:\n%s", resp.Request.URL, resp.Status, body)
	}
	return body
}

// counted counts the keys that are read from etcd.
type counted struct {
	clientv3.KV
	keys *atomic.Int64
}

func (c counted) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	resp, err := c.KV.Get(ctx, key, opts...)
	if err == nil {
		c.keys.Add(int64(len(resp.Kvs)))
	}
	return resp, err
}

func (c counted) Txn(ctx context.Context) clientv3.Txn { return countedTxn{c.KV.Txn(ctx), c.keys} }

type countedTxn struct {
	txn  clientv3.Txn
	keys *atomic.Int64
}

func (c countedTxn) If(when ...clientv3.Cmp) clientv3.Txn {
	return countedTxn{c.txn.If(when...), c.keys}
}
func (c countedTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	return countedTxn{c.txn.Then(ops...), c.keys}
}
func (c countedTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	return countedTxn{c.txn.Else(ops...), c.keys}
}

func (c countedTxn) Commit() (*clientv3.TxnResponse, error) {
	resp, err := c.txn.Commit()
	if err == nil {
		c.add(resp)
	}
	return resp, err
}

func (c countedTxn) add(resp *clientv3.TxnResponse) {
	for _, each := range resp.Responses {
		c.keys.Add(int64(len(each.GetResponseRange().GetKvs())))
		if nested := each.GetResponseTxn(); nested != nil {
			c.add((*clientv3.TxnResponse)(nested))
		}
	}
}
