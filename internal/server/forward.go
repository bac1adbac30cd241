package server

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// These pass between hosts, and mean nothing from any other caller.
const (
	// headerLocalUser names a caller who used the first host's socket.
	headerLocalUser = "Cairn-Peer-User"
	headerHops      = "Cairn-Peer-Hops"
	// headerTrace leaves the caller's own traceparent as it was, for a request that goes on to a guest's port.
	headerTrace = "Cairn-Peer-Trace"
)

// maxHops allows for a session that moves as a request wakes it, and ends a loop.
const maxHops = 3

type hopsKey struct{}

// forwarded reports whether a request was for another host, having answered it if so.
func (s *server) forwarded(w http.ResponseWriter, r *http.Request, pattern string, need access.Need) bool {
	if s.Cluster.Alone() {
		return false
	}
	hostID, err := s.home(w, r, pattern, need)
	// The route itself says what is missing, unless it has the answer on record.
	if api.HasCode(err, api.CodeNotFound) || err == nil && (hostID == "" || hostID == s.Info.HostID) {
		return false
	}
	if err == nil {
		err = s.forward(w, r, hostID)
	}
	if err != nil {
		s.writeError(w, err)
	}
	return true
}

// forward relays a request, streams and upgrades included. The other host
// checks the caller's token for itself.
func (s *server) forward(w http.ResponseWriter, r *http.Request, hostID string) error {
	hops, _ := r.Context().Value(hopsKey{}).(int)
	if hops >= maxHops {
		return api.Errorf(api.CodeUnavailable, "the request was passed on %d times, as its object is moving: try again", hops)
	}
	host, err := s.Cluster.Find(r.Context(), hostID)
	if err != nil {
		return err
	}
	(&httputil.ReverseProxy{
		Transport: s.Cluster,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out = cluster.Aim(p.Out, host)
			p.Out.URL.RawQuery = r.URL.RawQuery
			p.Out.Header.Set(headerHops, strconv.Itoa(hops+1))
			user, _ := r.Context().Value(localUserKey{}).(string)
			p.Out.Header.Set(headerLocalUser, user)
			p.Out.Header.Del(headerTrace)
			if parent := tracing.Parent(r.Context()); parent != "" {
				p.Out.Header.Set(headerTrace, parent)
			}
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = api.Errorf(api.CodeUnavailable, "host %q (%s) does not answer at %s: %v", host.Name, host.ID, host.PeerAddress, cause)
		},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r)
	return err
}

// fromPeers serves other hosts: their inquiries, and the requests that they forward.
func (s *server) fromPeers(routes http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == placement.OfferPath {
			_ = json.NewEncoder(w).Encode(s.Sessions.Placer.Offer(r.Context(), peek[placement.Inquiry](w, r))) // the caller has gone
			return
		}
		hops, _ := strconv.Atoi(r.Header.Get(headerHops))
		ctx := context.WithValue(tracing.Under(r.Context(), r.Header.Get(headerTrace)), hopsKey{}, hops)
		if user := r.Header.Get(headerLocalUser); user != "" {
			ctx = context.WithValue(ctx, localUserKey{}, user)
		}
		r.Header.Del(headerHops)
		r.Header.Del(headerTrace)
		r.Header.Del(headerLocalUser)
		routes.ServeHTTP(w, r.WithContext(ctx))
	})
}
