package sigv4

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// The header that declares a body's hash, and what it may hold in place of one.
const (
	hashHeader      = "X-Amz-Content-Sha256"
	unsignedPayload = "UNSIGNED-PAYLOAD"
	unsignedChunks  = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
	signedChunks    = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signedTrailer   = signedChunks + "-TRAILER"
)

// ErrIssuesKeys means that a request could be answered with keys of the guest's own.
var ErrIssuesKeys = errors.New("STS would issue keys to the guest, so only its GetCallerIdentity is signed: use the placeholder keys as they are")

var (
	errPayload = errors.New("its X-Amz-Content-Sha256 is neither a hash nor a kind of upload that the gateway can sign: send the body whole, and not as a stream of signed events")
	errNoBody  = errors.New("its body cannot be read ahead to be signed: send it with X-Amz-Content-Sha256")
)

// NeedsBody reports whether Sign must read req's body, and so needs GetBody. An upload to S3 never does.
func NeedsBody(req *http.Request, fallback Scope) bool {
	i, err := intentOf(req, fallback)
	return err == nil && (i.isSTS() || i.Service != "" && !i.isS3() && req.Header.Get(hashHeader) == "")
}

// payloadHash takes the guest's word where it gives one, since upstream checks that against the body.
func (i intent) payloadHash(req *http.Request) (string, error) {
	declared := req.Header.Get(hashHeader)
	switch {
	case i.isSTS():
		declared = "" // a signature must fit only the body that was checked
	case i.isS3() && i.inQuery != nil:
		declared = cmp.Or(declared, req.URL.Query().Get(hashHeader), unsignedPayload)
	}
	switch {
	case hasSignedChunks(declared) && req.GetBody != nil:
		// A broken body is better refused now than half sent.
		return declared, readBody(req, func(body io.Reader) error {
			_, err := io.Copy(io.Discard, newChunks(body, func([]byte, bool) string { return "" }))
			return err
		})
	case hasSignedChunks(declared) || declared == unsignedPayload || declared == unsignedChunks || isHash(declared):
		return declared, nil
	case declared != "":
		return "", errPayload
	case i.isS3() && hasBody(req) && req.GetBody == nil:
		return unsignedPayload, nil
	}
	h := sha256.New()
	err := readBody(req, func(body io.Reader) error {
		_, err := io.Copy(h, body)
		return err
	})
	return hex.EncodeToString(h.Sum(nil)), err
}

func hasSignedChunks(declared string) bool {
	return declared == signedChunks || declared == signedTrailer
}

func isHash(text string) bool {
	return len(text) == hexBytes && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// readBody gives read a copy of the body.
func readBody(req *http.Request, read func(io.Reader) error) error {
	switch {
	case !hasBody(req):
		return read(http.NoBody)
	case req.GetBody == nil:
		return errNoBody
	}
	body, err := req.GetBody()
	if err != nil {
		return err
	}
	defer body.Close()
	return read(body)
}

func (s Scope) isSTS() bool { return strings.EqualFold(s.Service, "sts") }

// onlyAsksIdentity checks a request to STS. No IAM policy can deny GetSessionToken, whose
// keys are as good as the rule's own.
func onlyAsksIdentity(req *http.Request, query string) error {
	const limit = 1 << 10
	return readBody(req, func(body io.Reader) error {
		form, err := io.ReadAll(io.LimitReader(body, limit))
		if err != nil {
			return err
		}
		params, err := url.ParseQuery(query + "&" + string(form))
		params.Del("Version")
		plain := err == nil && len(form) < limit && len(params) == 1 && len(req.URL.Path) <= 1 && req.Header["X-Amz-Target"] == nil
		if !plain || !slices.Equal(params["Action"], []string{"GetCallerIdentity"}) {
			return ErrIssuesKeys
		}
		return nil
	})
}
