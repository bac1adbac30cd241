package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

const (
	outputWait   = 20 * time.Second
	probeTimeout = 10 * time.Second
)

// server speaks the protocol that package guest describes.
type server struct {
	workload *workload
	commands *commands
	renewer  *renewer
	vitals   vitals
	watches  watches
	// rehearsed is true from a rehearsal until the handshake. The workload is frozen throughout.
	rehearsed atomic.Bool
}

type handler func(r *http.Request) (any, error)

func (s *server) routes() map[string]handler {
	return map[string]handler{
		"POST /v1/sync":    func(*http.Request) (any, error) { unix.Sync(); return nil, nil },
		"POST /v1/probe":   withBody(func(r *http.Request, ready guest.Ready) (any, error) { return nil, probe(r.Context(), ready) }),
		"PUT /v1/files":    func(r *http.Request) (any, error) { return nil, writeFile(r) },
		"GET /v1/activity": func(*http.Request) (any, error) { return s.activity() },
		"GET /v1/commands": func(*http.Request) (any, error) { return s.commands.list(), nil },
		"PUT /v1/commands/{id}": withBody(func(r *http.Request, create guest.CommandCreate) (any, error) {
			c, err := s.commands.start(r.PathValue("id"), create)
			if err != nil {
				return nil, err
			}
			return c.describe(), nil
		}),
		"DELETE /v1/commands/{id}": s.withCommand(func(c *command) handler {
			return func(*http.Request) (any, error) { return nil, s.commands.remove(c) }
		}),
		"GET /v1/commands/{id}/output": s.withCommand(func(c *command) handler {
			return func(r *http.Request) (any, error) { return readOutput(r, c) }
		}),
		"POST /v1/commands/{id}/input": s.withCommand(func(c *command) handler {
			return func(r *http.Request) (any, error) { return nil, writeInput(r, c) }
		}),
		"POST /v1/commands/{id}/signal": s.withCommand(func(c *command) handler {
			return withBody(func(_ *http.Request, signal guest.Signal) (any, error) { return nil, c.signal(signal.Name) })
		}),
		"POST /v1/commands/{id}/resize": s.withCommand(func(c *command) handler {
			return withBody(func(_ *http.Request, size guest.TerminalSize) (any, error) { return nil, c.resize(size) })
		}),
		"PUT /v1/archive": unpackArchive,
		"GET /v1/usage":   readUsage,
		"POST /v1/scan":   withBody(scan),
	}
}

func (s *server) serve() error {
	mux := http.NewServeMux()
	for pattern, h := range s.routes() {
		mux.Handle(pattern, h)
	}
	mux.HandleFunc("GET /v1/archive", packArchive)
	s.serveFiles(mux)
	// hostd takes an open Port to mean that both are.
	control, err := listen(guest.ControlPort)
	if err != nil {
		return err
	}
	routes, err := listen(guest.Port)
	if err != nil {
		return err
	}
	go s.serveControl(control)
	return http.Serve(routes, mux)
}

// listen sends no keep-alives, since the host's kernel ends the connections of a hostd that dies.
func listen(port uint16) (net.Listener, error) {
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp4", netip.AddrPortFrom(network.GuestIP, port).String())
	return hostOnly{listener}, err
}

// hostOnly turns away the guest's own processes.
type hostOnly struct{ net.Listener }

func (l hostOnly) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || peer(conn).Addr() == network.GatewayIP {
			return conn, err
		}
		conn.Close()
	}
}

func peer(conn net.Conn) netip.AddrPort { return conn.RemoteAddr().(*net.TCPAddr).AddrPort() }

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := h(r)
	if err != nil {
		refuse(w, err)
		return
	}
	// If these fail, hostd has gone, and asks again if it cares.
	if output, ok := reply.(guest.Output); ok {
		_ = guest.WriteOutput(w, output)
	} else {
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func refuse(w http.ResponseWriter, err error) {
	problem := guest.ProblemOf(err)
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // as for a reply
}

func withBody[T any](h func(*http.Request, T) (any, error)) handler {
	return func(r *http.Request) (any, error) {
		var body T
		data, err := io.ReadAll(r.Body)
		if err := errors.Join(err, json.Unmarshal(data, &body)); err != nil {
			return nil, err
		}
		return h(r, body)
	}
}

func (s *server) withCommand(h func(*command) handler) handler {
	return func(r *http.Request) (any, error) {
		c, err := s.commands.find(r.PathValue("id"))
		if err != nil {
			return nil, err
		}
		return h(c)(r)
	}
}

func (s *server) activity() (activity guest.Activity, err error) {
	for _, c := range s.commands.list() {
		if c.ExitCode == nil && c.ID != guest.WorkloadID {
			activity.Commands++
		}
	}
	activity.CPU, err = s.workload.cpu()
	return activity, err
}

func readOutput(r *http.Request, c *command) (guest.Output, error) {
	offset, err := strconv.ParseInt(r.URL.Query().Get("offset"), 10, 64)
	if err != nil {
		return guest.Output{}, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), outputWait)
	defer cancel()
	return c.output.read(ctx, offset)
}

func writeInput(r *http.Request, c *command) error {
	frame := make([]byte, max(0, r.ContentLength))
	if _, err := io.ReadFull(r.Body, frame); err != nil {
		return err
	}
	input, err := guest.ParseInput(frame)
	if err != nil {
		return err
	}
	return c.input(input)
}

// writeFile replaces a link rather than writing through it: /bin/sh may well
// be one to the program that holds every other command.
func writeFile(r *http.Request) error {
	path := r.URL.Query().Get("path")
	mode, err := strconv.ParseUint(r.URL.Query().Get("mode"), 8, 12)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	_ = unix.Unlink(path) // a file that is mounted there is written in place
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, r.Body)
	return errors.Join(err, file.Close(), unix.Chmod(path, uint32(mode)))
}

func probe(ctx context.Context, ready guest.Ready) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	address := net.JoinHostPort("localhost", strconv.Itoa(ready.Port))
	if ready.Path == "" {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+ready.Path, nil)
	if err != nil {
		return err
	}
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s answered %s", ready.Path, resp.Status)
	}
	return nil
}
