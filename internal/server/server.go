// Package server is hostd's HTTP API: routes, and nothing that decides.
package server

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/build"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/drill"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/egressconfig"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failover"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

const (
	openAPIPath     = "/v1/openapi"
	maxHeaderBytes  = 64 << 10
	maxBodyBytes    = 2 << 20
	bodyReadTimeout = time.Minute
)

// Config is what the API exposes.
type Config struct {
	Info       api.Info
	Cluster    *cluster.Cluster
	Catalog    *catalog.Catalog
	Key        *keyring.Key
	Sessions   *session.Manager
	Executions *execution.Host
	Builder    *build.Builder
	Failover   failover.Mover
	Ledger     *ledger.Ledger
	Gateway    *gateway.Gateway
	Drills     *drill.Manager
	Bare       *bare.Keeper
	Log        *slog.Logger
	Metrics    []prometheus.Collector
	// ConsoleOrigin returns where this host serves the console, and begins to if need be.
	ConsoleOrigin func() (string, error)
	Storage
}

type server struct {
	Config
	egress egressconfig.Objects
	guard  access.Guard
	huma   huma.API
	mux    *guardedMux
}

// New returns the API's server, which describes itself at /v1/openapi.json, and
// the one for a listener that only the cluster's other hosts can reach.
func New(config Config) (public, peers *http.Server) {
	description := huma.DefaultConfig("Cairn", config.Info.Version)
	description.OpenAPIPath, description.DocsPath, description.SchemasPath = openAPIPath, "", ""
	description.CreateHooks = nil
	// Their values may be written as JSON has them, such as false.
	description.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[api.FieldValues](), reflect.TypeFor[map[string]any]())
	description.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	description.Security = []map[string][]string{{"token": {}}}
	s := &server{Config: config, egress: egressconfig.Objects{Catalog: config.Catalog, Key: config.Key}}
	s.mux = newGuardedMux(func(w http.ResponseWriter, r *http.Request) {
		s.writeError(w, api.Errorf(api.CodeNoRoute, "hostd %s has no route %s %q", s.Info.Version, r.Method, r.URL.Path))
	})
	s.huma = humago.New(s.mux, description)
	s.guard = access.Guard{Catalog: config.Catalog, Key: config.Key}

	route(s, "GET /v1/info", access.AnyToken, "describe-this-hostd", "Describe this hostd", func(context.Context, caller, *struct{}) (api.Info, error) { return s.Info, nil })
	s.templateRoutes()
	s.uploadRoutes()
	s.sessionRoutes()
	s.commandRoutes()
	s.execRoutes()
	s.fileRoutes()
	s.contentRoutes()
	s.entryRoutes()
	s.watchRoutes()
	s.portRoutes()
	s.checkpointRoutes()
	s.egressRoutes()
	s.actionRoutes()
	s.proposalRoutes()
	s.eventRoutes()
	s.webhookRoutes()
	s.drillRoutes()
	s.accessRoutes()
	s.hostRoutes()
	s.backupRoutes()
	s.operationRoutes()
	s.gcRoutes()
	routes := s.withHealth(s.traced(s.identify(s.mux)))
	return s.httpServer(routes), s.httpServer(s.fromPeers(routes))
}

func (s *server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ConnContext: withLocalUser,
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
}
