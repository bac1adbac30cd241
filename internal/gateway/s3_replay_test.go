package gateway_test

import (
	"bytes"
	"crypto/rand"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

func TestAnUploadInSignedChunksIsReplayed(t *testing.T) {
	server, data := s3test.Start(t), make([]byte, 150_000)
	must(rand.Read(data))
	cases := map[string]func(world){}
	for kind, trailers := range map[string]bool{"STREAMING-AWS4-HMAC-SHA256-PAYLOAD": false, "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER": true} {
		cases[kind] = func(w world) {
			// Each client has a key of its own, so no two uploads have the same signatures.
			upload := func(g *guest, data []byte) (etag string, _ error) {
				var options minio.PutObjectOptions
				if trailers {
					options.Checksum = minio.ChecksumCRC32C
				}
				info, err := s3Client(g, false, trailers).PutObject(w.t.Context(), s3test.Bucket, w.Project+"/o", bytes.NewReader(data), int64(len(data)), options)
				return info.ETag, err
			}
			_, uploads := w.serveS3(server)
			g := w.withAWSKey(api.EgressRule{Host: payHost, Presets: []string{"aws"}}, api.Credential{AllowPlaintext: true})
			before := g.Checkpoint()
			first, err := upload(g, data)
			w.equal("error", err, nil)
			w.equal("uploads", uploads(), kind)
			dialled := len(w.Upstream.Dialed())

			g = g.Restore(before)
			changed := bytes.Clone(data)
			changed[len(changed)-1]++
			_, err = upload(g, changed)
			w.equal("the status of other content", minio.ToErrorResponse(err).StatusCode, 428)
			second, err := upload(g, data)
			w.equal("error", err, nil)
			w.equal("the replay has the first ETag", second == first && first != "", true)
			w.equal("connections upstream", len(w.Upstream.Dialed()), dialled)
			w.allDone(1)
			w.expectObject(s3Client(g, false, false), "o", data)
		}
	}
	each(t, cases)
}
