package e2b

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/envd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// maxSignedBytes bounds what is hashed for each sandbox, and has room for any path.
const maxSignedBytes = 4 * api.MaxPathBytes

// contextsPath matches the code interpreter's calls that run no code. The Python SDK sends no access token with them.
var contextsPath = regexp.MustCompile(`^/contexts(/[\w-]+)*$`)

// admit returns the sandbox that a request is for, if it may use that port of it.
func (rt router) admit(r *http.Request, t target) (*api.Session, error) {
	if t.port == envd.Port && r.URL.Path == "/files" && r.URL.Query().Has("signature") {
		return rt.admitSigned(r, t)
	}
	if t.id == "" {
		return nil, sandbox.Errorf(http.StatusUnauthorized, "the request names no sandbox, and is not signed")
	}
	s, err := rt.directory.Find(r.Context(), t.id)
	if api.HasCode(err, api.CodeNotFound) {
		return nil, &sandbox.Error{Code: http.StatusBadGateway, Message: "The sandbox was not found", SandboxID: t.id}
	} else if err != nil {
		return nil, err
	}
	hasTrafficToken := sandbox.Same(r.Header.Get(headerTrafficToken), rt.cairn.TrafficToken(s.ID))
	switch {
	case sandbox.Same(r.Header.Get(headerAccessToken), rt.cairn.AccessToken(s.ID)):
		return s, nil
	case t.port == interpreterPort && hasTrafficToken && contextsPath.MatchString(r.URL.EscapedPath()):
		return s, nil
	case !t.ownOrigin || t.port == envd.Port || t.port == interpreterPort:
		return nil, sandbox.Errorf(http.StatusUnauthorized, "this needs the sandbox's access token in %s, or a signed URL", headerAccessToken)
	case s.Labels[sandbox.LabelPrivate] != "" && !hasTrafficToken:
		return nil, sandbox.Errorf(http.StatusForbidden, "this sandbox's ports are not public: send its traffic token in %s", headerTrafficToken)
	}
	return s, nil
}

// admitSigned finds the sandbox whose access token signed a file's URL. With
// E2B_SANDBOX_URL set, nothing else in the request says which that is.
func (rt router) admitSigned(r *http.Request, t target) (*api.Session, error) {
	invalid := sandbox.Errorf(http.StatusUnauthorized, "the signature is not valid for this request, or its sandbox has ended")
	// The signed text has colons between its fields, so one here would let the fields be cut differently.
	if strings.Contains(r.URL.Query().Get("username"), ":") || len(r.URL.RawQuery) > maxSignedBytes {
		return nil, invalid
	}
	if expiry := r.URL.Query().Get("signature_expiration"); expiry != "" {
		at, err := strconv.ParseInt(expiry, 10, 64)
		if err != nil {
			return nil, invalid
		} else if at < time.Now().Unix() {
			return nil, sandbox.Errorf(http.StatusUnauthorized, "signature is already expired")
		}
	}
	sign, given := signer(r), r.URL.Query().Get("signature")
	signed := func(sessionID string) bool { return sandbox.Same(given, sign(rt.cairn.AccessToken(sessionID))) }
	var s *api.Session
	var err error
	if t.id == "" {
		s, err = rt.directory.Search(r.Context(), signed)
	} else {
		s, err = rt.directory.Find(r.Context(), t.id)
	}
	if api.HasCode(err, api.CodeNotFound) || err == nil && !signed(s.ID) {
		return nil, invalid
	}
	return s, err
}

// signer returns a function that gives the signature that r would have under a token.
func signer(r *http.Request) func(token string) string {
	query, operation := r.URL.Query(), "write"
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		operation = "read"
	}
	before, after := strings.Join([]string{query.Get("path"), operation, query.Get("username"), ""}, ":"), ""
	if expiry := query.Get("signature_expiration"); expiry != "" {
		after = ":" + expiry
	}
	return func(token string) string {
		sum := sha256.Sum256([]byte(before + token + after))
		return "v1_" + base64.RawStdEncoding.EncodeToString(sum[:])
	}
}
