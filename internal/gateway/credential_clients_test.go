//go:build long

package gateway_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// It needs Python with venv.
func TestLongBoto3AndTheAWSCLIWorkWithPlaceholders(t *testing.T) {
	dir, server := t.TempDir(), s3test.Start(t)
	check(os.CopyFS(dir, os.DirFS("testdata")))
	run := func(t *testing.T, env []string, args ...string) string {
		t.Helper()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, env
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%q: %v\n%s%s", args, err, out, &stderr)
		}
		return string(out)
	}
	run(t, nil, "python3", "-m", "venv", "venv")
	run(t, nil, "venv/bin/pip", "install", "--no-compile", "boto3==1.43.11", "awscli==1.45.11")

	each(t, map[string]func(world){"over TLS": func(w world) {
		s3, _ := w.serveS3(server)
		w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Amz-Target") == "" {
				s3.ServeHTTP(out, r)
				return
			}
			must(fmt.Fprintf(out, `{"MessageId":%q}`, checkSigV4(r)))
		})
		// The clients connect to the gateway's listener, as if that were the server.
		g := w.NewSession()
		g.Assume(g.TCP)
		w.withAWSKey(api.EgressRule{
			Host: "127.0.0.1", Ports: []int{int(netip.MustParseAddrPort(g.TCP).Port())}, ConnectTo: payHost + ":443",
		}, api.Credential{Region: s3test.Region})
		check(os.WriteFile(filepath.Join(dir, "ca.pem"), w.Host.Gateway.CACert(), 0o600))
		env := []string{"HOME=" + dir, "AWS_ENDPOINT_URL=https://" + g.TCP, "AWS_CA_BUNDLE=ca.pem", "AWS_EC2_METADATA_DISABLED=true"}
		for name, value := range must(w.Host.Gateway.CommandEnv(w.t.Context(), g.Session)) {
			env = append(env, name+"="+value)
		}
		w.equal("boto3", run(w.t, env, "venv/bin/python", "aws_client.py", s3test.Bucket, w.Project+"/"), "True\nTrue\nTrue\n1\n1000\n1000\nus-east-1/sqs\n")
		run(w.t, env, "venv/bin/python", "-m", "awscli", "--endpoint-url", "https://"+g.TCP, "s3", "cp", "ca.pem", s3test.Location(w.Project+"/ca.pem"))
		w.expectObject(server.Client, "ca.pem", w.Host.Gateway.CACert())
	}})
}
