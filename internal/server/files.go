package server

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
)

const tarType = "application/x-tar"

func (s *server) fileRoutes() {
	const relative = ". A relative one starts from the image's working directory"
	rawRoute(s, raw{
		pattern: "GET " + filesPath, need: access.UseSession,
		id: "copy-files-out-of-a-session", summary: "Copy files out of a session", status: http.StatusOK, gives: tarType,
		details: "The guest makes the archive, so its entries cannot be trusted.",
		query:   map[string]string{"path": "A file or a directory" + relative},
	}, func(w http.ResponseWriter, r *http.Request, who caller) error {
		receive := func(archive io.Reader, size int64) {
			w.Header().Set("Content-Type", tarType)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set(api.HeaderCopyBytes, strconv.FormatInt(size, 10))
			if _, err := io.Copy(w, archive); err != nil {
				_ = http.NewResponseController(w).Flush() // the archive may end with the cause
				panic(http.ErrAbortHandler)
			}
		}
		return s.Sessions.Use(r.Context(), who.Project, r.PathValue("ref"), func(g execution.Guest) error {
			return g.CopyOut(r.Context(), r.URL.Query().Get("path"), receive)
		})
	})
	rawRoute(s, raw{
		pattern: "PUT " + filesPath, need: access.UseSession,
		id: "copy-files-into-a-session", summary: "Copy files into a session", status: http.StatusOK,
		takes: tarType, gives: "application/json",
		query: map[string]string{
			"path": "The destination" + relative,
			"name": "The archive's one top entry, to be copied as cp -R would. Without it, every entry goes into the directory at path",
			"user": "Who is to own the copy. The default is the image's user",
		},
	}, func(w http.ResponseWriter, r *http.Request, who caller) error {
		query := r.URL.Query()
		to := api.CopyTarget{Path: query.Get("path"), Name: query.Get("name"), User: query.Get("user")}
		return s.Sessions.Use(r.Context(), who.Project, r.PathValue("ref"), func(g execution.Guest) error {
			copied, err := g.CopyIn(r.Context(), to, r.Body)
			if err == nil {
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(copied) // the caller has gone
			}
			return err
		})
	})
}
