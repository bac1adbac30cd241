package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

//go:embed assets
var assetFiles embed.FS

// assetTypes is fixed, since the host's own table could say anything, and browsers are told not to guess.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".mjs": "text/javascript; charset=utf-8",
	".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8",
}

// assetVersion is a directory in each asset's URL, so that browsers may keep them until they change.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	// Nothing that is embedded can fail to be read.
	_ = fs.WalkDir(assetFiles, ".", func(name string, _ fs.DirEntry, _ error) error {
		content, _ := assetFiles.ReadFile(name)
		sum.Write(content)
		return nil
	})
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func assetURL(name string) string { return home + "assets/" + assetVersion() + "/" + name }

func (v *visit) asset() error {
	version, name, _ := strings.Cut(v.r.PathValue("file"), "/")
	content, err := assetFiles.ReadFile("assets/" + name)
	if err != nil || assetTypes[path.Ext(name)] == "" {
		return api.Errorf(api.CodeNotFound, "the console has no file %.200q", name)
	}
	// During an upgrade, the page may have come from a host with other assets.
	if version == assetVersion() {
		v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	v.w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	http.ServeContent(v.w, v.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
