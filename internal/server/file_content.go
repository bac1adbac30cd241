package server

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const bytesType = "application/octet-stream"

func (s *server) contentRoutes() {
	const (
		pathDoc = "A relative one starts from the image's working directory, and ~/ from the user's home"
		userDoc = "Whose permissions apply. The default is the image's user"
	)
	rawRoute(s, raw{
		pattern: "GET " + filesPath + "/content", need: access.UseSession,
		id: "read-a-file", summary: "Read a file", status: http.StatusOK, gives: bytesType,
		details: "The header " + api.HeaderFileBytes + " has the size of the whole file.",
		query:   map[string]string{"path": pathDoc, "user": userDoc, "offset": "The first byte to read", "length": "The most bytes to read. The default is all"},
	}, s.readFile)
	rawRoute(s, raw{
		pattern: "PUT " + filesPath + "/content", need: access.UseSession,
		id: "write-a-file", summary: "Write a file", status: http.StatusOK, takes: bytesType, gives: "application/json",
		details: "The file changes only once the whole body has arrived. The answer is its entry.",
		query: map[string]string{
			"path": pathDoc, "user": userDoc,
			"mode":     "In octal. The default is that of the file replaced, or else 644",
			"metadata": "KEY=VALUE, kept as the extended attribute user.KEY. It may be repeated",
		},
	}, s.writeFile)
}

func (s *server) readFile(w http.ResponseWriter, r *http.Request, _ caller) error {
	var v api.Validator
	query := r.URL.Query()
	number := func(name string) int64 {
		n, err := strconv.ParseInt(cmp.Or(query.Get(name), "0"), 10, 64)
		if err != nil {
			v.Addf(name, "%q is not a number of bytes", query.Get(name))
		}
		return n
	}
	read := api.FileRead{FileRef: api.FileRef{Path: query.Get("path"), User: query.Get("user")}, Offset: number("offset"), Length: number("length")}
	v.Nest("", read.Validate())
	_, err := askFiles(r.Context(), s, r.PathValue("ref"), v.Err(), func(ctx context.Context, files guest.Files) (none, error) {
		return none{}, files.Read(ctx, read, func(content io.Reader, length, size int64) {
			w.Header().Set("Content-Type", bytesType)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
			w.Header().Set(api.HeaderFileBytes, strconv.FormatInt(size, 10))
			if _, err := io.Copy(w, content); err != nil {
				panic(http.ErrAbortHandler)
			}
		})
	})
	return err
}

func (s *server) writeFile(w http.ResponseWriter, r *http.Request, _ caller) error {
	var v api.Validator
	query := r.URL.Query()
	write := api.FileWrite{FileRef: api.FileRef{Path: query.Get("path"), User: query.Get("user")}, Mode: query.Get("mode"), Metadata: map[string]string{}}
	for _, pair := range query["metadata"] {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			v.Addf("metadata", "%q is not of the form KEY=VALUE", pair)
		}
		write.Metadata[key] = value
	}
	if strings.HasSuffix(write.Path, "/") {
		v.Addf("path", `%q ends in "/", so it names a directory: add the file's name`, write.Path)
	}
	v.Nest("", write.Validate())
	entry, err := askFiles(r.Context(), s, r.PathValue("ref"), v.Err(), func(ctx context.Context, files guest.Files) (api.FileEntry, error) {
		return files.Write(ctx, write, r.Body)
	})
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(entry) // the caller has gone
	}
	return err
}
