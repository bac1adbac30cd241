package gateway_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

func TestALargePushIsKnownByItsCommits(t *testing.T) {
	each(t, map[string]func(world){
		"sent once, replayed from another pack, and held against force": func(w world) {
			s, g := newGitServer(w, ""), w.NewSession()
			before := g.Checkpoint()
			c := s.clone(g)
			check(os.WriteFile(filepath.Join(c.dir, "noise"), must(io.ReadAll(noise(1, largeBytes))), 0o600))
			c.run("git config core.compression 0 && seq 100000 >text")
			c.commit("a").run("git push")
			w.equal("main", s.history("main"), "first a")

			// With main moved back, git pushes again, and a push that got through would show.
			c.run("git -C " + s.root + "/repo.git update-ref refs/heads/main main~")
			in := func(g *guest) clone {
				g.Assume(payHost + ":80")
				return clone{s, c.dir, "http://" + g.TCP}
			}
			in(g.Fork(before, api.LedgerShared)).run("git -c pack.compression=1 push")
			in(g.Fork(before, api.LedgerShared)).fails("git commit -q --amend -m b && git push --force", "unseen_actions: ")
			w.equal("main", s.history("main"), "first")
			w.equal("actions", s.states(), "done push refs/heads/main;")
			kept := must(w.Operator().Content(w.t.Context(), w.Project, w.Actions()[0].ID)).Request
			w.equal("it was large", kept.BodyBytes > largeBytes, true)
			w.awaitSpooled(0)
		},
		"held as a push of every ref if it is large only once decompressed": func(w world) {
			s, g := newGitServer(w, ""), w.NewSession()
			body, before := s.forks("a")[0].capture("git push"), g.Checkpoint()
			w.expect(push(g, body), genuine)
			var zipped bytes.Buffer
			zipper := must(gzip.NewWriterLevel(&zipped, gzip.BestSpeed))
			must(io.Copy(zipper, io.MultiReader(strings.NewReader(body), io.LimitReader(zeros{}, largeBytes))))
			check(zipper.Close())
			arrived := w.sink(http.StatusOK)
			w.expect(push(g.Restore(before), zipped.String(), "Content-Encoding", "gzip"), held)
			w.equal("effects", arrived.Load(), int64(0))
		},
		"refused if its refs cannot be read": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Presets: []string{"git"}})
			w.expectRefusal(push(w.NewSession(), string(make([]byte, largeBytes))), tooLarge, "its refs")
		},
	})
}

func TestALargeUploadToS3IsSignedAndReplayed(t *testing.T) {
	server, data := s3test.Start(t), must(io.ReadAll(noise(1, largeBytes)))
	cases := map[string]func(world){}
	for kind, secure := range map[string]bool{"STREAMING-UNSIGNED-PAYLOAD-TRAILER": true, "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER": false} {
		cases[kind] = func(w world) {
			// Each client has a key of its own, so no two uploads have the same signatures.
			upload := func(g *guest) (etag string) {
				options := minio.PutObjectOptions{DisableMultipart: true, Checksum: minio.ChecksumCRC32C}
				info, err := s3Client(g, secure, true).PutObject(w.t.Context(), s3test.Bucket, w.Project+"/o", bytes.NewReader(data), largeBytes, options)
				w.equal("error", err, nil)
				return info.ETag
			}
			_, uploads := w.serveS3(server)
			g := w.withAWSKey(api.EgressRule{Host: payHost, Presets: []string{"aws"}}, api.Credential{AllowPlaintext: true})
			before := g.Checkpoint()
			first := upload(g)
			w.equal("uploads", uploads(), kind)
			dialled := len(w.Upstream.Dialed())
			g = g.Restore(before)
			w.equal("the replay has the first ETag", upload(g) == first && first != "", true)
			w.equal("connections upstream", len(w.Upstream.Dialed()), dialled)
			w.allDone(1)
			kept := must(w.Operator().Content(w.t.Context(), w.Project, w.Actions()[0].ID)).Request
			w.equal("its start is kept", len(kept.Body) > 0 && bytes.HasPrefix(data, kept.Body), true)
			w.expectObject(s3Client(g, secure, false), "o", data)
			w.awaitSpooled(0)
		}
	}
	for _, mode := range []string{api.ModeLedger, api.ModeUnrecorded} {
		cases["another service's payload is hashed in mode "+mode] = func(w world) {
			w.serveSigned("eu-west-1/lambda", w.Upstream.Act)
			g := w.withAWSKey(api.EgressRule{Host: payHost, Mode: mode}, api.Credential{AllowPlaintext: true})
			w.expect(w.upload(g, noise(1, largeBytes), undeclared, staleSignature("lambda")...), genuine)
			w.equal("the body is whole", w.Upstream.Effects()[0].Body == string(data), true)
			w.awaitSpooled(0)
		}
	}
	each(t, cases)
}
