package etcd

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pemfile"
)

const connectTimeout = 20 * time.Second

// External is the flags for a cluster that is run apart from hostd.
type External struct {
	Endpoints []string `json:"endpoints,omitempty"`
	CACert    string   `json:"ca_cert,omitempty"`
	Cert      string   `json:"cert,omitempty"`
	Key       string   `json:"key,omitempty"`
}

// Validate checks the flags. Whoever can write to etcd can make an agent repeat
// an action, so only loopback may go without TLS.
func (e External) Validate() error {
	if (e.Cert == "") != (e.Key == "") || len(e.Endpoints) == 0 && e.CACert+e.Cert != "" {
		return errors.New("--etcd-cert and --etcd-key go together, and they and --etcd-ca-cert go with --etcd")
	}
	for _, endpoint := range e.Endpoints {
		u, err := url.Parse(endpoint)
		switch {
		case err != nil:
			return errors.New("--etcd has an address that is not of the form https://HOST:PORT")
		case u.Port() == "" || u.User != nil || (u.Scheme != "https" && u.Scheme != "http"):
			return fmt.Errorf("--etcd %q is not of the form https://HOST:PORT", u.Redacted())
		case u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
			return fmt.Errorf("--etcd %s has no TLS, which only loopback may go without: use https://", endpoint)
		case !strings.HasPrefix(e.Endpoints[0], u.Scheme+":"):
			return errors.New("--etcd mixes http:// and https://: use one of them for every member")
		}
	}
	return nil
}

// Connect returns a client once the cluster has answered it.
func (e External) Connect(ctx context.Context) (*clientv3.Client, error) {
	config := clientv3.Config{
		Endpoints: e.Endpoints, Logger: zap.NewNop(),
		// These move calls off a member that has gone silent.
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		// gRPC would wait up to two minutes to try a member again.
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 250 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second},
			MinConnectTimeout: connectTimeout,
		})},
	}
	var err error
	if strings.HasPrefix(e.Endpoints[0], "https:") {
		if config.TLS, err = e.tls(); err != nil {
			return nil, err
		}
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, fmt.Errorf("--etcd: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// This call, unlike the client's own, reports why no connection was made.
	if _, err := etcdserverpb.NewKVClient(client.ActiveConnection()).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("/cairn/")}, grpc.WaitForReady(true)); err != nil {
		client.Close()
		return nil, fmt.Errorf("etcd at %s does not answer: check --etcd and its certificates: %w", strings.Join(e.Endpoints, ","), err)
	}
	return client, nil
}

func (e External) tls() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if e.CACert != "" {
		text, err := pemfile.Read(e.CACert)
		if err != nil {
			return nil, fmt.Errorf("--etcd-ca-cert: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--etcd-ca-cert %s holds no certificate in PEM form", e.CACert)
		}
	}
	if e.Cert == "" {
		return config, nil
	}
	// It is read for each connection, so a renewed certificate needs no restart.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pemfile.KeyPair(e.Cert, e.Key) }
	_, err := config.GetClientCertificate(nil)
	return config, err
}
