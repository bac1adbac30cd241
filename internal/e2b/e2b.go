// Package e2b serves the API that E2B's SDKs expect, as a client of Cairn's own.
// It keeps nothing that a restart could lose, so any host answers for any sandbox.
//
// A request is for a sandbox if its host is PORT-ID.DOMAIN, if its headers name
// one, or if it is for a signed URL. Any other is for the control API.
package e2b

import (
	"cmp"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/control"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/envd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

const (
	headerID           = "E2b-Sandbox-Id"
	headerPort         = "E2b-Sandbox-Port"
	headerAccessToken  = "X-Access-Token"
	headerTrafficToken = "E2b-Traffic-Access-Token"
	// interpreterPort runs whatever code it is sent, so it is never public.
	interpreterPort = 49999
)

var hostPattern = regexp.MustCompile(`^(\d+)-([a-z2-7]{20})\.`)

type router struct {
	cairn     sandbox.Cairn
	directory *sandbox.Directory
	control   http.Handler
	log       *slog.Logger
}

// New returns the handler for both of E2B's APIs, and for sandboxes' ports. It reads
// records only to learn which project a sandbox is in, and what it lets through.
func New(cairn sandbox.Cairn, records *catalog.Catalog, log *slog.Logger) http.Handler {
	directory := sandbox.NewDirectory(records)
	return sandbox.Handler(router{cairn: cairn, directory: directory, control: control.New(cairn, directory), log: log}.serve)
}

// target is the sandbox and the port that a request is for.
type target struct {
	id   string
	port uint16
	// ownOrigin is true if the request's host is that port's alone.
	ownOrigin bool
}

func targetOf(r *http.Request) (target, error) {
	t, port := target{id: r.Header.Get(headerID)}, r.Header.Get(headerPort)
	if m := hostPattern.FindStringSubmatch(strings.ToLower(r.Host)); m != nil {
		port, t.id, t.ownOrigin = m[1], m[2], true
	}
	number, err := strconv.ParseUint(cmp.Or(port, strconv.Itoa(envd.Port)), 10, 16)
	if err != nil || number == 0 {
		return t, api.Errorf(api.CodeInvalid, "%.20q is not a port from 1 to 65535", port)
	}
	t.port = uint16(number)
	return t, nil
}

func (rt router) serve(w http.ResponseWriter, r *http.Request) error {
	t, err := targetOf(r)
	if err != nil {
		return err
	}
	if t.id == "" && r.URL.Path != "/files" {
		rt.control.ServeHTTP(w, r)
		return nil
	}
	s, err := rt.admit(r, t)
	if err != nil {
		return err
	}
	if !sandbox.Answers(s) {
		return &sandbox.Error{Code: http.StatusBadGateway, Message: "The sandbox is not running: connect to it first", SandboxID: t.id}
	}
	c, err := rt.cairn.Within(s)
	if err != nil {
		return err
	}
	if t.port != envd.Port {
		return rt.forward(w, r, t, s, c)
	}
	envd.Serve(w, r, s, c)
	return nil
}
