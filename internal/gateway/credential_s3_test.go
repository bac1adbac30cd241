package gateway_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// serveS3 has upstream pass requests on to a real server, which checks their signatures.
// uploads lists the kinds of body that have come in PUTs.
func (w world) serveS3(server *s3test.Server) (_ http.Handler, uploads func() string) {
	var (
		mu    sync.Mutex
		kinds = map[string]bool{}
	)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(server.Endpoint, "http://")
		mu.Lock()
		defer mu.Unlock()
		if r.In.Method == http.MethodPut {
			kinds[r.In.Header.Get("X-Amz-Content-Sha256")] = true
		}
	}}
	w.Upstream.Handle(proxy.ServeHTTP)
	return proxy, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(slices.Sorted(maps.Keys(kinds)), " ")
	}
}

// s3Client signs each chunk of an upload unless it has TLS, and sends a checksum last if it has trailers.
func s3Client(g *guest, secure, trailers bool) *minio.Client {
	return must(minio.New(payHost, &minio.Options{
		Creds: credentials.NewStaticV4(gateway.Placeholder, rand.Text(), ""), Region: s3test.Region, BucketLookup: minio.BucketLookupPath,
		Secure: secure, TrailingHeaders: trailers, Transport: g.Client.Transport, MaxRetries: 1,
	}))
}

func (w world) putObject(c *minio.Client, key string, data []byte, options minio.PutObjectOptions) error {
	_, err := c.PutObject(w.t.Context(), s3test.Bucket, w.Project+"/"+key, bytes.NewReader(data), int64(len(data)), options)
	return err
}

func (w world) expectObject(c *minio.Client, key string, want []byte) {
	w.t.Helper()
	object := must(c.GetObject(w.t.Context(), s3test.Bucket, w.Project+"/"+key, minio.GetObjectOptions{}))
	defer object.Close()
	got, err := io.ReadAll(object)
	w.equal("error", err, nil)
	w.equal("the object is as it was put", bytes.Equal(got, want), true)
}

func TestAnS3ServerAcceptsWhatTheGatewaySigns(t *testing.T) {
	const partBytes, awkward = 5 << 20, "a b+c//é(1)=%41.txt"
	server, data := s3test.Start(t), make([]byte, partBytes+1000)
	must(rand.Read(data))
	small := data[:150_000]
	cases := map[string]func(world){
		"an upload in parts": func(w world) {
			w.serveS3(server)
			c := s3Client(w.withAWSKey(pay, api.Credential{}), true, true)
			w.equal("error", w.putObject(c, "large", data, minio.PutObjectOptions{PartSize: partBytes}), nil)
			w.equal("actions: begin, two parts and complete", len(w.Actions()), 4)
			w.expectObject(c, "large", data)
		},
		"a wrong secret is turned away, until it is rotated": func(w world) {
			w.serveS3(server)
			c := s3Client(w.withAWSKey(pay, api.Credential{}), true, false)
			w.SetSecret("aws", "not the secret", time.Time{})
			w.equal("code", minio.ToErrorResponse(w.putObject(c, "o", data[:10], minio.PutObjectOptions{})).Code, "SignatureDoesNotMatch")
			w.SetSecret("aws", s3test.SecretKey, time.Time{})
			w.equal("error", w.putObject(c, "o", data[:10], minio.PutObjectOptions{}), nil)
		},
		"presigned URLs, of both versions": func(w world) {
			w.serveS3(server)
			g := w.withAWSKey(pay, api.Credential{Region: s3test.Region})
			c, key := s3Client(g, true, false), w.Project+"/a b"
			w.expect(request(w.t.Context(), g, "PUT", must(c.PresignedPutObject(w.t.Context(), s3test.Bucket, key, time.Second)).String(), order), genuine)
			link := must(c.PresignedGetObject(w.t.Context(), s3test.Bucket, key, time.Second, url.Values{"response-content-type": {"text/x-test"}}))
			got := w.expect(get(g, link.String()), genuine)
			w.equal("object", got.header.Get("Content-Type")+" "+got.body, "text/x-test "+order)
			link.RawQuery = "AWSAccessKeyId=dummy&Signature=x&Expires=1"
			w.equal("object", w.expect(get(g, link.String()), genuine).body, order)
		},
		"a client that does not sign": func(w world) {
			w.serveS3(server)
			g := w.withAWSKey(pay, api.Credential{Region: s3test.Region, Service: "s3"})
			link := "https://" + payHost + "/" + s3test.Bucket + "/" + w.Project + "/a(1)=b"
			w.expect(request(w.t.Context(), g, "PUT", link, order), genuine)
			w.equal("object", w.expect(get(g, link), genuine).body, order)
		},
		"a compressed object is not inflated": func(w world) {
			w.serveS3(server)
			var packed bytes.Buffer
			packer := gzip.NewWriter(&packed)
			must(io.WriteString(packer, order))
			check(packer.Close())
			g := w.withAWSKey(pay, api.Credential{Region: s3test.Region, Service: "s3"})
			check(w.putObject(s3Client(g, true, false), "packed", packed.Bytes(), minio.PutObjectOptions{ContentEncoding: "gzip"}))
			got := w.expect(get(g, "https://"+payHost+"/"+s3test.Bucket+"/"+w.Project+"/packed", "Accept-Encoding", "gzip"), genuine)
			w.equal("object", got.header.Get("Content-Encoding")+got.body, "gzip"+packed.String())
		},
	}
	for kind, client := range map[string]struct{ secure, trailers bool }{
		"UNSIGNED-PAYLOAD": {true, false}, "STREAMING-UNSIGNED-PAYLOAD-TRAILER": {true, true},
		"STREAMING-AWS4-HMAC-SHA256-PAYLOAD": {false, false}, "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER": {false, true},
	} {
		for _, mode := range []string{api.ModeLedger, api.ModeUnrecorded} {
			cases[kind+" in mode "+mode] = func(w world) {
				_, uploads := w.serveS3(server)
				c := s3Client(w.withAWSKey(api.EgressRule{Host: payHost, Mode: mode}, api.Credential{AllowPlaintext: true}), client.secure, client.trailers)
				options := minio.PutObjectOptions{UserMetadata: map[string]string{"note": "two  spaces"}}
				if client.trailers {
					options.Checksum = minio.ChecksumCRC32C
				}
				w.equal("error", w.putObject(c, awkward, small, options), nil)
				w.equal("uploads", uploads(), kind)
				w.expectObject(c, awkward, small)
			}
		}
	}
	each(t, cases)
}
