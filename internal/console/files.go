package console

import (
	"cmp"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/preview"
)

const filesPage = 200

type filesData struct {
	listed[api.FileEntry]
	// Trail leads from the root to the directory.
	Trail []api.FileEntry
}

func (v *visit) files() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	var data filesData
	if !(tab{Session: s}).Usable() {
		return v.showTab("files", s, true, data)
	}
	dir := path.Join("/", v.query("path"))
	entries, err := v.api.Files(s.ID).List(v.ctx, api.FileRef{Path: dir}, 1)
	if err != nil {
		return err
	}
	data.Items, data.Next = pageOf(entries, v.query("cursor"), filesPage)
	for ; dir != "/"; dir = path.Dir(dir) {
		data.Trail = append(data.Trail, api.FileEntry{Name: path.Base(dir), Path: dir})
	}
	slices.Reverse(data.Trail)
	return v.showTab("files", s, false, data)
}

func (v *visit) file() error {
	ctx, cancel := v.whileSignedIn()
	defer cancel()
	name := v.query("path")
	content, err := v.api.Files(v.r.PathValue("session")).Read(ctx, api.FileRead{FileRef: api.FileRef{Path: name}})
	if err != nil {
		return err
	}
	defer content.Close()
	return v.download(path.Base(name), content, content.Length)
}

// download sends what a guest wrote in such a way that no browser shows or runs it. length may be -1.
func (v *visit) download(name string, content io.Reader, length int64) error {
	header := v.w.Header()
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": string(preview.Visible([]byte(name)))})
	header.Set("Content-Disposition", cmp.Or(disposition, "attachment"))
	header.Set("Content-Type", "application/octet-stream")
	header.Add("Content-Security-Policy", "sandbox")
	if length >= 0 {
		header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
	if _, err := io.Copy(v.w, content); err != nil {
		panic(http.ErrAbortHandler) // so that the browser does not keep a part for the whole
	}
	return nil
}
