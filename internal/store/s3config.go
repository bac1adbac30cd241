package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pemfile"
)

const (
	s3Scheme    = "s3://"
	awsEndpoint = "https://s3.amazonaws.com"

	// DefaultTimeout is the default for [S3Config.Timeout].
	DefaultTimeout = 15 * time.Second
	s3Attempts     = 3
)

// S3Config says how to reach a bucket. Its JSON holds no secret.
type S3Config struct {
	Endpoint string `json:"endpoint,omitempty"` // a URL; Amazon's if empty
	Region   string `json:"region,omitempty"`   // the server is asked if empty
	CACert   string `json:"ca_cert,omitempty"`  // a PEM file to trust instead of the system's roots
	// Timeout is how long a request may go without progress. It is tried three times.
	Timeout time.Duration `json:"timeout,omitempty"`

	// The first of these that is set supplies the credentials.
	InstanceRole    bool   `json:"instance_role,omitempty"`
	Keys            Keys   `json:"-"`
	CredentialsFile string `json:"credentials_file,omitempty"` // in AWS's format; read again when it changes
	Profile         string `json:"profile,omitempty"`          // in that file
}

func openBucket(location string, config S3Config) (*bucket, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(location, s3Scheme), "/")
	prefix = strings.Trim(prefix, "/")
	if prefix != "" {
		prefix += "/"
	}
	if s3utils.CheckValidBucketName(name) != nil {
		return nil, errors.New("that is not a bucket's name: write s3://BUCKET/PREFIX")
	}
	if strings.Contains("/"+prefix, "/.") || strings.Contains(prefix, "//") {
		return nil, errors.New("no part of the prefix may be empty or start with a dot")
	}
	endpoint, err := url.Parse(cmp.Or(config.Endpoint, awsEndpoint))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, fmt.Errorf("the endpoint %q is not a URL such as https://s3.example.com:9000", config.Endpoint)
	}
	creds, err := config.credentials()
	if err != nil {
		return nil, err
	}
	transport, err := config.transport()
	if err != nil {
		return nil, err
	}
	client, err := minio.NewCore(endpoint.Host, &minio.Options{
		Creds: creds, Secure: endpoint.Scheme == "https", Region: config.Region, Transport: transport, MaxRetries: s3Attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint %q: %w", config.Endpoint, err)
	}
	return &bucket{client, transport, name, prefix}, nil
}

func (c S3Config) transport() (*http.Transport, error) {
	var roots *x509.CertPool
	if c.CACert != "" {
		pem, err := pemfile.Read(c.CACert)
		if err != nil {
			return nil, fmt.Errorf("read its CA certificate: %w", err)
		}
		roots = x509.NewCertPool()
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CACert)
		}
	}
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	return &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn, timeout}, nil
		},
		MaxIdleConnsPerHost: 2 * remoteRequests,
		DisableCompression:  true,
	}, nil
}

// An impatientConn fails once nothing has moved in either direction for a while.
// A deadline for the whole request would fail a large upload on a slow, sound link.
type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // if the connection is closed, the read says so
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // likewise
	return c.Conn.Write(p)
}
