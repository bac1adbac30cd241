package server

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// peerScanPath is no part of the API: only another host, which has checked its own caller, may use it.
const peerScanPath = "/v1/peer/scan"

// runningScan is a call for the guest agent of one execution.
type runningScan struct {
	SessionID   string         `json:"session_id"`
	ExecutionID string         `json:"execution_id"`
	Template    string         `json:"template"`
	Call        guest.ScanCall `json:"call"`
}

func (s *server) scanHere(ctx context.Context, ask runningScan) (scan guest.Scan, _ error) {
	err := s.Sessions.WithRunningAgent(ctx, ask.SessionID, ask.ExecutionID, scanInto(&scan, ask.Call, ask.Template))
	return scan, err
}

// peerScanRoute checks its caller as any route does, but is left out of the API's description.
func (s *server) peerScanRoute() {
	operation := s.operation("POST "+peerScanPath, access.UseSession, "scan-for-a-peer", "Scan files for another host", http.StatusOK)
	s.huma.Adapter().Handle(&operation, operation.Middlewares.Handler(func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		s.scanForPeer(w, r)
	}))
}

func (s *server) scanForPeer(w http.ResponseWriter, r *http.Request) {
	// A request that a host only forwards has made a hop.
	if hops, fromPeer := r.Context().Value(hopsKey{}).(int); !fromPeer || hops != 0 {
		s.writeError(w, api.Errorf(api.CodeForbidden, "only the cluster's hosts may use %s", peerScanPath))
		return
	}
	var (
		ask  runningScan
		scan guest.Scan
	)
	err := json.NewDecoder(r.Body).Decode(&ask)
	if err == nil {
		scan, err = s.scanHere(r.Context(), ask)
	}
	if err != nil {
		s.writeError(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(scan) // the caller has gone
}

func (s *server) scanOn(ctx context.Context, hostID string, who caller, ask runningScan) (scan guest.Scan, _ error) {
	host, err := s.Cluster.Find(ctx, hostID)
	if err != nil {
		return scan, err
	}
	body, _ := json.Marshal(ask) // it has only strings and bytes
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, peerScanPath, bytes.NewReader(body))
	if err != nil {
		return scan, err
	}
	req.Header.Set(headerLocalUser, who.Name)
	silent := func(cause error) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return api.Errorf(api.CodeUnavailable, "host %q (%s) does not answer at %s: %v", host.Name, host.ID, host.PeerAddress, cause)
	}
	resp, err := s.Cluster.RoundTrip(cluster.Aim(req, host))
	if err != nil {
		return scan, silent(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		if err := json.NewDecoder(resp.Body).Decode(&scan); err != nil {
			return scan, silent(err)
		}
		return scan, nil
	}
	var problem api.Problem
	if err := json.NewDecoder(resp.Body).Decode(&problem); err != nil {
		return scan, silent(err)
	}
	if problem.Code == api.CodeNoRoute {
		return scan, api.Errorf(api.CodeIncompatible, "its host %q is too old to compare files: upgrade that, or compare a checkpoint of it", host.Name)
	}
	return scan, &problem
}
