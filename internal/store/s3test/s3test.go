// Package s3test runs a real S3 server, SeaweedFS, on loopback for tests.
//
// `tools/setup/need seaweedfs` installs it.
package s3test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// What the server is set up with.
const (
	Bucket    = "cairn"
	Region    = "us-east-1"
	AccessKey = "cairn-test"
	SecretKey = "not/a+real#secret;key"
)

const (
	patience        = 3 * time.Minute
	credentialsName = "credentials"
)

// A Server is a running SeaweedFS with one bucket.
type Server struct {
	// Endpoint is its URL.
	Endpoint string
	// Client can look into the bucket, and harm it.
	Client *minio.Client

	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := Run(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// Run starts a server that keeps its data in dir, and waits until it stores objects.
func Run(dir string) (*Server, error) {
	program, err := find()
	if err != nil {
		return nil, err
	}
	identities := filepath.Join(dir, "s3.json")
	text := fmt.Sprintf(`{"identities":[{"name":"test","actions":["Admin","Read","Write","List"],`+
		`"credentials":[{"accessKey":%q,"secretKey":%q}]}]}`, AccessKey, SecretKey)
	keys := fmt.Sprintf("[default]\naws_access_key_id = %s\naws_secret_access_key = `%s`\n", AccessKey, SecretKey)
	if err := errors.Join(os.WriteFile(identities, []byte(text), 0o600), os.WriteFile(filepath.Join(dir, credentialsName), []byte(keys), 0o600)); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "weed.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	args := []string{
		"-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.peers=none", "-master.volumeSizeLimitMB=8192", "-volume.max=20", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	ports, claim, err := claimPorts(8)
	if err != nil {
		return nil, err
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, "-"+part+".port="+ports[2*i], "-"+part+".port.grpc="+ports[2*i+1])
	}
	s := &Server{Endpoint: "http://127.0.0.1:" + ports[0], dir: dir, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = dir, log, log
	// A new master makes seven volumes at first, and waits ten seconds before the second.
	s.cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "WEED_MASTER_VOLUME_GROWTH_COPY_1=1"}
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		defer close(s.exited)
		defer claim.Close()
		runtime.LockOSThread() // the signal is sent when this thread ends
		err := s.cmd.Start()
		started <- err
		if err == nil {
			_ = s.cmd.Wait() // Close kills it
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		s.Close()
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("start SeaweedFS: %w; its log ends:\n%s", err, said[max(0, len(said)-2048):])
	}
	return s, nil
}

func find() (string, error) {
	_, source, _, _ := runtime.Caller(0)
	for _, name := range []string{filepath.Join(source, "../../../../bin/tools/weed"), "weed"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("SeaweedFS is not installed: run tools/setup/need seaweedfs")
}

// claimPorts picks from below the range that the kernel hands out, so that no connection takes
// one meanwhile. It holds one port more, which keeps other tests off the block until it is closed.
func claimPorts(n int) (ports []string, claim net.Listener, err error) {
	const first, end = 20000, 30000
	for block := first; block+n < end; block += n + 1 {
		if claim, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(block)); err != nil {
			continue
		}
		for ports = nil; len(ports) < n; {
			port := strconv.Itoa(block + 1 + len(ports))
			var probe net.Listener
			if probe, err = net.Listen("tcp", "127.0.0.1:"+port); err != nil {
				break
			}
			probe.Close()
			ports = append(ports, port)
		}
		if err == nil {
			return ports, claim, nil
		}
		claim.Close()
	}
	return nil, nil, err
}

func (s *Server) prepare() (err error) {
	s.Client, err = minio.New(strings.TrimPrefix(s.Endpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: Region, MaxRetries: 1,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// Just after its first write, a new server can hold the next for many seconds.
	for stored := 0; ; {
		_ = s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // the next line tells
		_, err = s.Client.PutObject(ctx, Bucket, fmt.Sprintf("ready/%d/x", stored), strings.NewReader("x"), 1, minio.PutObjectOptions{})
		if err == nil {
			stored++
			if stored == 8 {
				return nil
			}
		}
		select {
		case <-s.exited:
			return err
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Close kills the server.
func (s *Server) Close() {
	_ = s.cmd.Process.Kill() // it may have exited
	<-s.exited
}

// Flags returns the flags of a hostd that keeps its store under prefix. They
// name a credentials file, so it needs no variable.
func (s *Server) Flags(prefix string) []string { return s.FlagsVia(s.Endpoint, prefix) }

// FlagsVia is Flags for a hostd that reaches the server through a proxy, such as a [Link].
func (s *Server) FlagsVia(endpoint, prefix string) []string {
	return []string{
		"--store", Location(prefix), "--store-endpoint", endpoint, "--store-region", Region,
		"--store-credentials", s.CredentialsFile(),
	}
}

// CredentialsFile returns the path of a file with the server's access key.
func (s *Server) CredentialsFile() string { return filepath.Join(s.dir, credentialsName) }

// Env returns variables that stand for all of Flags but --store.
func (s *Server) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL_S3=" + s.Endpoint, "AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey,
	}
}

// Location returns the URL of the store under prefix.
func Location(prefix string) string { return "s3://" + Bucket + "/" + prefix }
