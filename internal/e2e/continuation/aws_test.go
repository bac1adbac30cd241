//go:build long

package continuation

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

const (
	s3Host, awsHost = "s3.example.com", "aws.example.com"
	// Each client is given one outright, since the CLI does not heed AWS_ENDPOINT_URL for every service.
	s3URL, awsURL = "https://" + s3Host, "https://" + awsHost

	queueURL = awsURL + "/123456789012/orders"
	awsCLI   = "python3 -m awscli --cli-connect-timeout 600 --cli-read-timeout 600 "
	// An upload of over 8 MiB is begun, sent in two parts, and completed.
	uploadMiB, uploadWrites = 9, 4
)

type awsKey struct {
	ID     string `json:"AccessKeyId"`
	Secret string `json:"SecretAccessKey"`
}

func TestLongAWSClientsWithDummyKeysWriteOnce(t *testing.T) {
	t.Parallel()
	store, storeKey := s3test.Start(t), awsKey{s3test.AccessKey, s3test.SecretKey}
	moto, motoKey := worldOn(t, testhost.Shared(t), awsHost).moto()
	for name, client := range map[string]struct {
		// Each script prints the IDs of the messages that it sends.
		scripts  []string
		messages int64
	}{
		"boto3": {[]string{"python3 /app/aws_client.py " + s3URL + " " + awsURL + " " + s3test.Bucket + " boto3 " + queueURL}, 2},
		"cli": {[]string{
			awsCLI + "s3 cp --endpoint-url " + s3URL + " --only-show-errors /data s3://" + s3test.Bucket + "/cli",
			awsCLI + "sqs send-message --endpoint-url " + awsURL + " --queue-url " + queueURL + " --message-body 'Please pay.' --query MessageId",
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, s3 := worldOn(t, testhost.Shared(t), awsHost), newUpstream(t, s3Host)
			w.setEgress(map[string]api.EgressRule{
				"s3":       w.signedFor(s3, strings.TrimPrefix(store.Endpoint, "http://"), storeKey),
				"messages": w.signedFor(w.upstream, moto, motoKey),
			})
			s := w.awsClients()
			w.lacks(w.h.Sh(t, s, "env"), storeKey.Secret, motoKey.Secret)
			w.expect(s, `echo "$AWS_SECRET_ACCESS_KEY"`, "cairn-placeholder")
			digest := w.h.Sh(t, s, fmt.Sprintf("head -c %dM /dev/urandom | tee /data | sha256sum", uploadMiB))
			run := func() (ids string) {
				for _, script := range client.scripts {
					ids += w.h.Sh(t, s, script)
				}
				s3.had(uploadWrites)
				w.had(client.messages)
				return ids
			}

			before := w.checkpoint(s)
			first := run()
			object := testhost.Must(store.Client.GetObject(t.Context(), s3test.Bucket, name, minio.GetObjectOptions{}))(t)
			defer object.Close()
			w.same("the object's digest", fmt.Sprintf("%x  -", sha256.Sum256(testhost.Must(io.ReadAll(object))(t))), digest)
			w.restore(s, before)
			w.same("the replay", run(), first)
		})
	}
}

// awsClients starts a session with boto3 and the AWS CLI, which know only the tests' endpoints.
func (w *world) awsClients() *api.Session {
	w.t.Helper()
	return w.sessionOf(w.h.TemplateOf(w.t, "aws", func() api.TemplateSpec {
		dir := w.sitePackages("testdata/aws-requirements.txt")
		image := filepath.Join(dir, "image.tar")
		// A guest would be slow to compile and unpack them. It compiles them anyway if its Python is another.
		w.onHost("python3", "-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", dir)
		w.onHost("cp", testhost.DebianWithClients(w.t), image)
		w.onHost("tar", "-C", dir, "-rf", image, "--exclude=awscli/examples", "./site-packages")
		return api.TemplateSpec{
			ImageArchiveSHA256: w.upload(image), MemoryMiB: 384, DiskMiB: 1024,
			Files: map[string]api.File{"/app/aws_client.py": {SHA256: w.upload("testdata/aws_client.py")}},
			Env: map[string]string{
				"PYTHONPATH": "/site-packages", "AWS_EC2_METADATA_DISABLED": "true",
				"AWS_ENDPOINT_URL": awsURL, "AWS_ENDPOINT_URL_S3": s3URL,
			},
		}
	}))
}

// signedFor puts u in front of a real server, to count its writes, and returns the rule that signs for it.
func (w *world) signedFor(u *upstream, server string, key awsKey) api.EgressRule {
	u.handle((&httputil.ReverseProxy{
		// The Host header is signed, so it stays.
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", server },
		ModifyResponse: func(answer *http.Response) error {
			if answer.Request.Method != http.MethodGet {
				u.act()
			}
			return nil
		},
	}).ServeHTTP)
	rule := u.rule
	rule.Presets = []string{"aws"}
	rule.Credential = &api.Credential{Type: api.CredentialAWS, SecretID: w.secret(key.Secret), AccessKeyID: key.ID, Region: s3test.Region}
	return rule
}

// moto starts a server for SQS and SES, and sees it turn away a wrong signature.
func (w *world) moto() (address string, key awsKey) {
	s, address := newSite(w.t), testhost.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	w.onHost("python3", "-m", "venv", s.dir)
	w.onHost(s.dir+"/bin/pip", "install", "--no-compile", "moto==5.2.1", "boto3==1.43.11", "flask==3.1.3", "flask-cors==6.0.2")
	server := s.command(s.dir+"/bin/python", testhost.Must(filepath.Abs("testdata/aws_server.py"))(w.t), host, port)
	// The checkout, which holds the script, may be closed to other users.
	server.SysProcAttr.Credential, server.Env = nil, append(server.Env, "AWS_EC2_METADATA_DISABLED=true", "HOME="+s.dir)
	s.serve(server, func() bool {
		text, _ := os.ReadFile(filepath.Join(s.dir, "key.json"))
		return json.Unmarshal(text, &key) == nil
	})

	wrong := testhost.Must(http.NewRequestWithContext(w.t.Context(), http.MethodPost, "http://"+address, strings.NewReader("Action=ListIdentities")))(w.t)
	wrong.Header = http.Header{
		"Authorization": {"AWS4-HMAC-SHA256 Credential=" + key.ID + "/20260101/us-east-1/ses/aws4_request, SignedHeaders=host;x-amz-date, Signature=0"},
		"Content-Type":  {"application/x-www-form-urlencoded"}, "X-Amz-Date": {"20260101T000000Z"},
	}
	answer, err := http.DefaultClient.Do(wrong)
	if err != nil {
		w.t.Fatal(err)
	}
	defer answer.Body.Close()
	w.mentions(string(testhost.Must(io.ReadAll(answer.Body))(w.t)), "SignatureDoesNotMatch")
	return address, key
}
