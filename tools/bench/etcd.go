package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"

	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
)

const (
	commandEtcd = "etcd"
	// These make it one member of a cluster.
	envMember = "CAIRN_BENCH_ETCD_MEMBER"
	envPeers  = "CAIRN_BENCH_ETCD_PEERS"
)

// serveEtcd runs one member on loopback, and prints its address.
func serveEtcd(ctx context.Context, dir string) error {
	config, anyPort := embed.NewConfig(), []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	config.Dir, config.LogLevel = dir, "panic"
	config.ListenClientUrls, config.AdvertiseClientUrls, config.ListenPeerUrls = anyPort, anyPort, nil
	config.EnableGRPCGateway = false
	if peers := os.Getenv(envPeers); peers != "" {
		config.Name, config.InitialCluster = os.Getenv(envMember), peers
		config.ListenPeerUrls = must(types.NewURLsMap(peers))[config.Name]
		config.AdvertisePeerUrls = config.ListenPeerUrls
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	defer member.Close()
	<-member.Server.ReadyNotify()
	fmt.Println(member.Clients[0].Addr())
	<-ctx.Done()
	return nil
}

// startEtcd runs serveEtcd in a process of its own, and returns the address.
func startEtcd(s *scope) (address string) {
	_, output := spawnEtcd(s)
	must(fmt.Fscanln(output, &address))
	return address
}

// startMembers runs a cluster, with a process for each member.
func startMembers(s *scope, count int) (endpoints []string, pids []int) {
	var (
		peers   []string
		ports   []net.Listener
		outputs []io.Reader
	)
	for i := range count {
		ports = append(ports, must(net.Listen("tcp", "127.0.0.1:0")))
		peers = append(peers, fmt.Sprintf("m%d=http://%s", i, ports[i].Addr()))
	}
	for i := range count {
		check(ports[i].Close())
		pid, output := spawnEtcd(s, fmt.Sprintf("%s=m%d", envMember, i), envPeers+"="+strings.Join(peers, ","))
		pids, outputs = append(pids, pid), append(outputs, output)
	}
	// None is ready until most have started.
	for _, output := range outputs {
		var address string
		must(fmt.Fscanln(output, &address))
		endpoints = append(endpoints, "http://"+address)
	}
	return endpoints, pids
}

func spawnEtcd(s *scope, env ...string) (pid int, output io.Reader) {
	cmd := exec.Command(must(os.Executable()), commandEtcd, "-dir", s.TempDir())
	cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), env...)
	output = must(cmd.StdoutPipe())
	check(cmd.Start())
	s.Cleanup(func() {
		check(cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
	})
	return cmd.Process.Pid, output
}

// connect returns a client that adds its bytes, sent and received, to traffic.
func connect(s *scope, address string, traffic *atomic.Int64) *clientv3.Client {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		return countedConn{conn, traffic}, err
	}
	client := must(clientv3.New(clientv3.Config{
		Endpoints: []string{address}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial)},
	}))
	s.Cleanup(func() { client.Close() })
	return client
}

type countedConn struct {
	net.Conn
	bytes *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

func (c countedConn) Write(p []byte) (int, error) {
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}
