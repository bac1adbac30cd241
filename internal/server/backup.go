package server

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/backup"
)

func (s *server) backupRoutes() {
	rawRoute(s, raw{
		pattern: "GET /v1/backup", need: access.AdminCluster,
		id: "back-up-the-catalog-and-the-ledger", summary: "Back up the catalog and the ledger", status: http.StatusOK, gives: "application/gzip",
		details: "The file is whole only if the response ends without an error.",
	}, func(w http.ResponseWriter, r *http.Request, _ caller) error {
		if err := s.Catalog.Ping(r.Context()); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/gzip")
		if err := backup.Write(r.Context(), s.Catalog, w); err != nil {
			s.Log.Error("a backup failed", "error", err)
			panic(http.ErrAbortHandler)
		}
		return nil
	})
	rawRoute(s, raw{
		pattern: "GET /v1/backup/hold", need: access.AdminCluster,
		id: "hold-collection-off", summary: "Hold collection off", status: http.StatusOK,
		details: "From the response's headers until the connection closes, collection deletes nothing that a backup made meanwhile needs.",
	}, func(w http.ResponseWriter, r *http.Request, _ caller) error {
		unpin, err := s.Catalog.Pin(r.Context(), s.Info.HostID)
		if err != nil {
			return err
		}
		defer unpin()
		if http.NewResponseController(w).Flush() == nil {
			<-r.Context().Done()
		}
		return nil
	})

	route(s, "GET /v1/quarantine", access.Read, "get-the-ledgers-quarantine", "Get the ledger's quarantine", func(ctx context.Context, _ caller, _ *struct{}) (api.Quarantine, error) {
		return s.Ledger.Quarantine(ctx)
	})
	type quarantineRequest struct{ Body api.QuarantineUpdate }
	route(s, "PUT /v1/quarantine", access.AdminCluster, "impose-or-lift-the-quarantine", "Impose or lift the quarantine", func(ctx context.Context, who caller, in *quarantineRequest) (api.Quarantine, error) {
		if err := s.Ledger.SetQuarantine(ctx, in.Body.Active, who.Name); err != nil {
			return api.Quarantine{}, err
		}
		return s.Ledger.Quarantine(ctx)
	})
}
