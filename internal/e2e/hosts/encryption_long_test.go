//go:build long

package hosts

import (
	"io"
	"path/filepath"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

func TestLongConversionLeavesNoMarkerInABucketOrItsCache(t *testing.T) {
	server := s3test.Start(t)
	// Opened with no key, it is a store as release 0.1.0 made them.
	testhost.Must(store.Config{
		Location: s3test.Location("plain"),
		S3:       store.S3Config{Endpoint: server.Endpoint, Region: s3test.Region, CredentialsFile: server.CredentialsFile()},
	}.Open(t.Context()))(t).Close()
	h := testhost.Start(t, server.Flags("plain")...)
	wantFound := func(markers [][]byte, want int) {
		t.Helper()
		var objects [][]byte
		for info := range server.Client.ListObjectsIter(t.Context(), s3test.Bucket, minio.ListObjectsOptions{Recursive: true}) {
			check(t, info.Err)
			object := testhost.Must(server.Client.GetObject(t.Context(), s3test.Bucket, info.Key, minio.GetObjectOptions{}))(t)
			objects = append(objects, testhost.Must(io.ReadAll(object))(t))
			object.Close()
		}
		equal(t, "markers in the bucket", countMarkers(t, objects, markers), want)
		equal(t, "markers in the cache", countMarkers(t, filesUnder(t, filepath.Join(h.DataDir, "cache")), markers), want)
	}

	s := h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID})
	old, shown := plantMarkers(t, h, s)
	c := h.Checkpoint(t, s)
	wantFound(old, 2)

	storeStatus(t, h, "encrypt")
	later, _ := plantMarkers(t, h, s)
	h.Checkpoint(t, s)
	equal(t, "a fork's markers", h.Sh(t, h.Fork(t, c), showMarkers), shown)
	wantFound(append(old, later...), 0)
}
