package pager

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A Client controls the pager in one directory. It is safe for concurrent use, and
// holds no connection, so it outlasts restarts of the pager. Its errors wrap
// [ErrNotRunning], [ErrNotOpen] and the store's own where those apply.
type Client struct{ dir string }

// NewClient returns a client for the pager in dir, which need not be running yet.
func NewClient(dir string) *Client {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Client{dir}
}

// Ping returns nil if the pager is serving.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.call(ctx, request{Op: opPing})
	return err
}

// PID returns the pager's process ID, even if it hangs. That is 0 for a pager in another PID namespace.
func (c *Client) PID(ctx context.Context) (int, error) {
	conn, err := c.dial(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	socket, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *syscall.Ucred
	controlErr := socket.Control(func(fd uintptr) {
		peer, err = syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	})
	if err := errors.Join(controlErr, err); err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

// Shutdown stops the pager, and returns once it has unmounted. If none is running,
// Shutdown clears any mount that a killed one left.
func (c *Client) Shutdown(ctx context.Context) error {
	for {
		_, err := c.call(ctx, request{Op: opShutdown})
		if !errors.Is(err, ErrNotRunning) {
			return err
		}
		lock, err := lockDir(c.dir)
		switch {
		case err == nil:
			return errors.Join(unmount(c.dir), unlockDir(lock))
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case !errors.Is(err, ErrAlreadyRunning):
			return err
		}
		time.Sleep(firstRetry) // a pager is starting or stopping
	}
}

// List returns the sorted IDs of the open volumes, and of the disks that an earlier pager left.
func (c *Client) List(ctx context.Context) ([]string, error) {
	resp, err := c.call(ctx, request{Op: opList})
	return resp.IDs, err
}

// AddKeys has the pager read wrapping keys from files, and returns the IDs of all that it holds.
func (c *Client) AddKeys(ctx context.Context, paths []string) ([]string, error) {
	resp, err := c.call(ctx, request{Op: opAddKeys, KeyFiles: paths})
	return resp.IDs, err
}

// Open opens a volume, without waiting for the store, and returns the path of its
// file. Repeating it is harmless. A Disk that an earlier pager left comes back over
// the base it had then, and only the size of spec.Base has to match.
func (c *Client) Open(ctx context.Context, spec Spec) (path string, err error) {
	if _, err := c.call(ctx, request{Op: opOpen, Spec: spec}); err != nil {
		return "", err
	}
	return filepath.Join(c.dir, mountName, spec.ID), nil
}

// Ready fails, with the cause, if a volume's VM is waiting for the store or for disk
// space. Pausing that VM, or syncing its files, would wait as long.
func (c *Client) Ready(ctx context.Context, id string) error {
	_, err := c.call(ctx, request{Op: opReady, Spec: Spec{ID: id}})
	return err
}

// Seal freezes, at once, all that the pager has received for a volume. Fsync a mapped
// file first. A layer can be committed until a later one has been, or until four more
// have been sealed. Seal refuses a volume on which a write has failed.
func (c *Client) Seal(ctx context.Context, id string) (Layer, error) {
	resp, err := c.call(ctx, request{Op: opSeal, Spec: Spec{ID: id}})
	return resp.Layer, err
}

// Unseal gives up a volume's layers that have not been committed. The next one includes their changes.
func (c *Client) Unseal(ctx context.Context, id string) error {
	_, err := c.call(ctx, request{Op: opUnseal, Spec: Spec{ID: id}})
	return err
}

// Commit stores the volume as it was at a seal, while it stays in use. The image is
// durable and has passed the store's Check, even if earlier commits have been lost.
// Nothing is lost if Commit fails or is never called: the next one includes the layer.
func (c *Client) Commit(ctx context.Context, id string, layer Layer) (Committed, error) {
	resp, err := c.call(ctx, request{Op: opCommit, Spec: Spec{ID: id}, Layer: layer})
	return resp.Committed, err
}

// Stats describes a volume's use of its base. Shared volumes with one base have one Stats.
func (c *Client) Stats(ctx context.Context, id string) (Stats, error) {
	resp, err := c.call(ctx, request{Op: opStats, Spec: Spec{ID: id}})
	return resp.Stats, err
}

// Close discards a volume and its local files, if it exists. Reads and writes through
// files that are still open then fail with ESTALE.
func (c *Client) Close(ctx context.Context, id string) error {
	_, err := c.call(ctx, request{Op: opClose, Spec: Spec{ID: id}})
	return err
}

// Pending returns a volume's latest commit, or else its base, and how many bytes have been written since.
func (c *Client) Pending(ctx context.Context, id string) (store.Image, int64, error) {
	resp, err := c.call(ctx, request{Op: opPending, Spec: Spec{ID: id}})
	return resp.Committed.Image, resp.Committed.ChangedBytes, err
}

// Cache returns how often the pager's cache had the chunks that were asked for.
func (c *Client) Cache(ctx context.Context) (store.CacheCounts, error) {
	resp, err := c.call(ctx, request{Op: opCache})
	return resp.Cache, err
}

func (c *Client) call(ctx context.Context, req request) (response, error) {
	resp, err := c.exchange(ctx, req)
	switch {
	case err != nil:
		err = cmp.Or(ctx.Err(), err)
	case resp.Error != nil:
		err = resp.Error
	default:
		return resp, nil
	}
	if req.Spec.ID != "" {
		return response{}, fmt.Errorf("%s volume %q: %w", req.Op, req.Spec.ID, err)
	}
	return response{}, fmt.Errorf("pager: %s: %w", req.Op, err)
}

func (c *Client) exchange(ctx context.Context, req request) (resp response, err error) {
	conn, err := c.dial(ctx)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return resp, fmt.Errorf("%w in %s", ErrNotRunning, c.dir)
	}
	if err != nil {
		return resp, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	req.Version = protocolVersion
	err = json.NewEncoder(conn).Encode(req)
	if err == nil {
		err = json.NewDecoder(conn).Decode(&resp)
	}
	if err != nil {
		return resp, fmt.Errorf("%w in %s: it gave no answer: %w", ErrNotRunning, c.dir, err)
	}
	return resp, nil
}

func (c *Client) dial(ctx context.Context) (net.Conn, error) {
	dir, err := os.Open(c.dir)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", socketPath(dir))
		if !errors.Is(err, syscall.EAGAIN) {
			return conn, err
		}
		time.Sleep(lastRetry) // its queue of connections is full
	}
}
