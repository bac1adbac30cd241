package envd

import (
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// maxParts bounds the answer to one upload, which lists every file.
const maxParts = 10_000

// toHTTP keeps the SDKs from taking a missing sandbox for a missing file.
func toHTTP(err error) error {
	if api.HasCode(err, api.CodeNotFound) || api.HasCode(err, api.CodeWrongState) {
		return sandbox.Errorf(http.StatusBadGateway, "%v", err)
	}
	return err
}

func download(w http.ResponseWriter, r *http.Request) error {
	g, name := guestOf(r.Context()), r.URL.Query().Get("path")
	content, err := g.files.Read(r.Context(), api.FileRead{FileRef: g.ref(name)})
	if err != nil {
		return toHTTP(err)
	}
	defer content.Close()
	// A signed URL may share the API's origin, so a browser must never show the file as a page.
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if content.Length >= 0 {
		w.Header().Set("Content-Length", strconv.FormatInt(content.Length, 10))
	}
	if r.Method == http.MethodHead {
		return nil
	}
	if _, err := io.Copy(w, content); err != nil {
		panic(http.ErrAbortHandler) // so that a part is not taken for the whole
	}
	return nil
}

type written struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	Type     string            `json:"type"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

func upload(w http.ResponseWriter, r *http.Request) error {
	g, files, metadata := guestOf(r.Context()), []written{}, map[string]string{}
	for name := range r.Header {
		if key, ok := strings.CutPrefix(strings.ToLower(name), "x-metadata-"); ok {
			metadata[metadataPrefix+key] = r.Header.Get(name)
		}
	}
	err := eachFile(r, func(name string, content io.Reader) error {
		if name == "" {
			return api.Errorf(api.CodeInvalid, "the upload names no file: give the parameter path")
		}
		e, err := g.files.Write(r.Context(), api.FileWrite{FileRef: g.ref(name), Metadata: metadata}, content)
		if err == nil {
			files = append(files, written{Name: e.Name, Path: e.Path, Type: "file", Metadata: metadataOf(e)})
		}
		return err
	})
	if err != nil {
		return toHTTP(err)
	}
	return sandbox.Reply(w, http.StatusOK, files)
}

// eachFile streams the files of a request's body to write.
func eachFile(r *http.Request, write func(name string, content io.Reader) error) error {
	name, body := r.URL.Query().Get("path"), io.Reader(r.Body)
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
	case "gzip":
		unzipped, err := gzip.NewReader(body)
		if err != nil {
			return api.Errorf(api.CodeInvalid, "the upload is not gzip, as it says: %v", err)
		}
		body = unzipped
	default:
		return api.Errorf(api.CodeInvalid, "the encoding %.40q is not supported: use gzip, or none", encoding)
	}
	switch kind, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind {
	case "application/octet-stream":
		return write(name, body)
	case "multipart/form-data":
		return eachPart(multipart.NewReader(body, parameters["boundary"]), name, write)
	default:
		return api.Errorf(api.CodeInvalid, "an upload is application/octet-stream or multipart/form-data, not %.60q", kind)
	}
}

// eachPart writes each part under its own name, unless the request has named the one file.
func eachPart(parts *multipart.Reader, name string, write func(string, io.Reader) error) error {
	for count := 0; ; count++ {
		part, err := parts.NextRawPart()
		switch {
		case errors.Is(err, io.EOF) && count > 0 && errors.Unwrap(err) == nil:
			return nil
		case err != nil:
			return api.Errorf(api.CodeInvalid, "the upload breaks off, or is malformed, after %d files: %v", count, err)
		case part.FormName() != "file":
			return api.Errorf(api.CodeInvalid, `the upload has a field %.40q: call each "file"`, part.FormName())
		case count > 0 && name != "":
			return api.Errorf(api.CodeInvalid, "the upload has several files for the one path %.200q: leave that out", name)
		case count == maxParts:
			return api.Errorf(api.CodeTooLarge, "the upload has over %d files: send the rest in another", maxParts)
		}
		// FileName would drop the directories.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if err := write(cmp.Or(name, disposition["filename"]), part); err != nil {
			return err
		}
	}
}
