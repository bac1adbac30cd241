package hosts

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	h := testhost.New(t)
	check(t, os.MkdirAll(h.DataDir, 0o700))
	write := func(name, text string) string {
		path := filepath.Join(h.DataDir, name)
		check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	var backup bytes.Buffer
	zipped := gzip.NewWriter(&backup)
	fmt.Fprintln(zipped, `{"cairn_backup":2}`)
	check(t, zipped.Close())
	file := write("backup", backup.String())

	says(t, restore(t, h, 1, file, "--cluster-key", write("newer.key", "cairn-key-2:AAAA\n")), "newer.key", "newer Cairn")
	testhost.Must(keyring.Load(filepath.Join(h.DataDir, "cluster.key"), true))(t)
	says(t, restore(t, h, 1, file), "backup format 2", "upgrade hostd")
	write("host.json", `{"format":2,"data":{}}`)
	says(t, refusesToServe(t, h), "host.json has format 2", "upgrade hostd")
}
