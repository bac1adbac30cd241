// Package sigv4 replaces a guest's AWS signature, made with any key at any time, by one
// that AWS accepts.
//
// The guest chooses the region and the service. It cannot choose the host, which every
// signature covers.
package sigv4

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// presignedSeconds need only cover the journey, and clocks that differ.
const presignedSeconds = "900"

// Signed describes a request that Sign has seen.
type Signed struct {
	// Secrets are the texts that its answer must not echo. There are none if it was not signed.
	Secrets []string
	// ToS3 is true if a success carries an object, byte for byte as it was stored.
	ToS3 bool
}

// Sign changes req in place, unless it fails. fallback is for a request that has no scope
// of its own. If that has no service either, or if someone else has presigned req, it is
// left as it is. An error is a clause that says what the guest should do.
func Sign(req *http.Request, key aws.Credentials, fallback Scope, now time.Time) (Signed, error) {
	i, err := intentOf(req, fallback)
	if err != nil || i.Service == "" {
		return Signed{}, err
	}
	host := cmp.Or(req.Host, req.URL.Host)
	if err := i.checkHost(host); err != nil {
		return Signed{}, err
	}
	target := *req.URL
	target.RawQuery = i.unsignedQuery(target.RawQuery)
	if i.isS3() {
		target.RawPath = escapeSegments(target.EscapedPath())
	}
	if i.isSTS() {
		if err := onlyAsksIdentity(req, target.RawQuery); err != nil {
			return Signed{}, err
		}
	}
	hash, err := i.payloadHash(req)
	if err != nil {
		return Signed{}, err
	}
	header := req.Header.Clone()
	for _, name := range []string{"Authorization", "Date", "X-Amz-Date", "X-Amz-Security-Token", "X-Amz-S3session-Token"} {
		header.Del(name)
	}
	if i.inQuery == nil && i.isS3() {
		header.Set(hashHeader, hash)
	}
	out := &http.Request{Method: req.Method, Host: host, URL: &target, Header: header}
	signature, err := i.sign(req.Context(), out, key, hash, now)
	if err != nil {
		return Signed{}, err
	}

	req.URL, req.Header = out.URL, out.Header
	if hasSignedChunks(hash) && hasBody(req) {
		req.GetBody = nil // it would give the guest's signatures
		req.Body = struct {
			io.Reader
			io.Closer
		}{newChunks(req.Body, chain(key.SecretAccessKey, i.Scope, now, signature)), req.Body}
	}
	secrets := []string{key.SecretAccessKey}
	for _, text := range []string{signature, key.SessionToken, escape(key.SessionToken)} {
		// S3's errors quote a request twice: as text, and as spaced bytes.
		secrets = append(secrets, text, fmt.Sprintf("% x", text))
	}
	return Signed{Secrets: secrets, ToS3: i.Service == "s3"}, nil
}

// sign adds a signature to req's header or URL, and returns it.
func (i intent) sign(ctx context.Context, req *http.Request, key aws.Credentials, hash string, now time.Time) (string, error) {
	// A Signer keeps a key for each scope, and by the ID alone. One that lasted
	// would grow as a guest chose, and miss a rotation.
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping, o.DisableHeaderHoisting = i.isS3(), true })
	covered := i.covered(req)
	if i.inQuery == nil {
		if err := signer.SignHTTP(ctx, key, covered, hash, i.Service, i.Region, now); err != nil {
			return "", err
		}
		maps.Copy(req.Header, covered.Header)
		authorization := covered.Header.Get("Authorization")
		return authorization[len(authorization)-hexBytes:], nil
	}
	// It stays presigned, since its query may stand in for headers.
	covered.URL.RawQuery += "&X-Amz-Expires=" + presignedSeconds
	presigned, _, err := signer.PresignHTTP(ctx, key, covered, hash, i.Service, i.Region, now)
	if err != nil {
		return "", err
	}
	_, query, _ := strings.Cut(presigned, "?")
	params, _ := url.ParseQuery(query) // the signer encoded it
	for _, name := range version4Params {
		if params.Has(name) {
			req.URL.RawQuery = strings.TrimPrefix(req.URL.RawQuery+"&"+name+"="+escape(params.Get(name)), "&")
		}
	}
	return params.Get("X-Amz-Signature"), nil
}

// covered returns the part of req to sign. It leaves out the headers that AWS does not
// insist on, which the gateway or a proxy may still change.
func (i intent) covered(req *http.Request) *http.Request {
	header := http.Header{}
	for name, values := range req.Header {
		if strings.HasPrefix(name, "X-Amz") || name == "Content-Type" || name == "Content-Md5" || name == "Content-Encoding" {
			header[name] = values
		}
	}
	escaped := cmp.Or(req.URL.EscapedPath(), "/")
	if !i.isS3() {
		escaped = normalize(escaped)
	}
	return &http.Request{Method: req.Method, Host: req.Host, Header: header, URL: &url.URL{Opaque: "//host" + escaped, RawQuery: req.URL.RawQuery}}
}

// normalize gives a path as every service but S3 checks its signature.
func normalize(escaped string) string {
	clean := path.Clean(escaped)
	if strings.HasSuffix(escaped, "/") && clean != "/" {
		return clean + "/"
	}
	return clean
}

// escapeSegments spells a path as S3 does when it checks a signature. SDKs do so already, and curl does not.
func escapeSegments(escaped string) string {
	segments := strings.Split(escaped, "/")
	for n, segment := range segments {
		plain, _ := url.PathUnescape(segment) // EscapedPath is valid
		segments[n] = escape(plain)
	}
	return strings.Join(segments, "/")
}

func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
