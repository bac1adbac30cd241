package pager

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	maxRequestSize = 16 << 20
	// socketTimeout keeps a stalled client from delaying a shutdown for long.
	socketTimeout = 30 * time.Second
)

// Config configures a pager.
type Config struct {
	Dir   string // the pager's own directory, created if need be
	Store store.Config
	Log   *slog.Logger // nil for the default logger
}

type server struct {
	*table
	kernel *fuse.Server
	trim   *time.Timer

	stop    context.CancelFunc
	done    chan struct{} // closed once another pager could start
	stopErr error
}

// Serve runs a pager until ctx ends or a client shuts it down, and then returns nil.
// Disk volumes are kept for the next pager, and all other files stop working. It
// returns [ErrAlreadyRunning] if another pager has the directory.
//
// The calling process must not use the mount itself: it could deadlock.
func Serve(ctx context.Context, cfg Config) error {
	if cfg.Dir == "" {
		return errors.New("the pager needs a directory")
	}
	defer limitHeap()()
	s := &server{done: make(chan struct{}), trim: time.AfterFunc(trimAfter, trimHeap)}
	defer s.trim.Stop()
	ctx, s.stop = context.WithCancel(ctx)
	defer s.stop()

	var calls sync.WaitGroup
	if err := s.run(ctx, cfg, &calls); err != nil {
		s.stopErr = fmt.Errorf("pager in %s: %w", cfg.Dir, err)
	}
	close(s.done)
	calls.Wait()
	return s.stopErr
}

func (s *server) run(ctx context.Context, cfg Config, calls *sync.WaitGroup) (err error) {
	log := cmp.Or(cfg.Log, slog.Default())
	disksDir := filepath.Join(cfg.Dir, "disks")
	if err := cmp.Or(os.MkdirAll(disksDir, 0o700), os.Chmod(cfg.Dir, 0o700)); err != nil {
		return err
	}
	lock, err := lockDir(cfg.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlockDir(lock)) }()
	if err := unmount(cfg.Dir); err != nil {
		return err
	}

	// A key that is missing must not stop it, since it may come back and VMs wait for that.
	chunks, err := cfg.Store.OpenUnchecked(ctx)
	if err != nil {
		return err
	}
	defer chunks.Close()
	if s.table, err = newTable(disksDir, chunks, log); err != nil {
		return err
	}
	if s.kernel, err = mount(cfg.Dir, s.table, log); err != nil {
		return err
	}
	s.forget = func(name string) { _ = s.kernel.EntryNotify(fuse.FUSE_ROOT_ID, name) } // it fails if the name is not cached
	served := make(chan struct{})
	go func() {
		defer close(served)
		s.kernel.Serve()
	}()
	defer func() {
		// Volumes go first, so that no request is left waiting for the store.
		stopErr, unmountErr := s.table.stop(), unmount(cfg.Dir)
		if unmountErr == nil {
			select {
			case <-served:
			case <-time.After(socketTimeout):
				log.Warn("the mount was detached by another process, and is still in use")
			}
		}
		err = errors.Join(err, stopErr, unmountErr)
	}()

	listener, closeListener, err := listen(cfg.Dir)
	if err != nil {
		return err
	}
	defer closeListener()
	calls.Go(func() { s.accept(ctx, listener, calls) })
	log.Info("the pager is serving", "dir", cfg.Dir, "store", cfg.Store.Location)
	select {
	case <-ctx.Done():
		return nil
	case <-served:
		s.stop()
		return errors.New("its mount was removed by another process")
	}
}

func listen(path string) (net.Listener, func(), error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	var listener net.Listener
	err = os.Remove(socketPath(dir))
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		listener, err = net.Listen("unix", socketPath(dir))
	}
	if err != nil {
		dir.Close()
		return nil, nil, err
	}
	// The listener unlinks its socket through the directory's descriptor.
	return listener, func() { listener.Close(); dir.Close() }, nil
}

func (s *server) accept(ctx context.Context, listener net.Listener, calls *sync.WaitGroup) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			// Running out of descriptors must not take every VM down.
			s.log.Warn("cannot accept a control connection", "error", err)
			time.Sleep(lastRetry)
		default:
			calls.Go(func() { s.answer(ctx, conn) })
		}
	}
}

func (s *server) answer(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var (
		req  request
		resp response
	)
	keepReading := context.AfterFunc(ctx, func() { conn.Close() })
	err := json.NewDecoder(io.LimitReader(conn, maxRequestSize)).Decode(&req)
	keepReading()
	if err == nil {
		go func() {
			_, _ = io.Copy(io.Discard, conn) // returns when the client hangs up
			cancel()
		}()
		resp, err = s.dispatch(ctx, req)
	}
	if err != nil {
		resp = response{Error: &remoteError{Message: err.Error()}}
		for code, known := range errorCodes {
			if errors.Is(err, known) {
				resp.Error.Code = code
			}
		}
	}
	if err := cmp.Or(conn.SetWriteDeadline(time.Now().Add(socketTimeout)), json.NewEncoder(conn).Encode(resp)); err != nil {
		s.log.Debug("a client left before its answer", "op", req.Op, "error", err)
	}
}

func (s *server) dispatch(ctx context.Context, req request) (resp response, err error) {
	if req.Op == opShutdown { // in any version, so that a newer release can replace this pager
		s.stop()
		<-s.done
		return resp, s.stopErr
	}
	if req.Version > protocolVersion {
		return resp, fmt.Errorf("the running pager speaks protocol %d, not %d: shut it down and start it again", protocolVersion, req.Version)
	}
	if req.Op == opOpen || req.Op == opCommit || req.Op == opCommitHold || req.Op == opClose {
		s.trim.Stop()
		defer s.trim.Reset(trimAfter)
	}
	switch req.Op {
	case opPing:
		return resp, nil
	case opList:
		resp.IDs, err = s.list()
		return resp, err
	case opCache:
		resp.Cache = s.source.Cache()
		return resp, nil
	case opAddKeys:
		err = s.source.AddWrappingKeys(req.KeyFiles)
		resp.IDs = s.source.WrappingKeys()
		return resp, err
	case opOpen:
		return resp, s.open(req.Spec)
	case opClose:
		return resp, s.close(req.Spec.ID)
	case opHold, opHolds, opNote, opCommitHold, opRebase, opRelease:
		return s.dispatchHold(ctx, req)
	}
	n, err := s.find(req.Spec.ID)
	if err != nil {
		return resp, err
	}
	switch req.Op {
	case opReady:
		err = n.stalls.settle(ctx)
	case opSeal:
		resp.Layer, err = n.seal()
	case opUnseal:
		err = n.unseal(ctx)
	case opWatch:
		resp.Watch, err = n.beginWatch()
	case opOccupied:
		resp.Occupied, err = n.occupiedRanges(ctx)
	case opDiscard:
		err = n.discard(ctx, req.Watch, req.Free)
	case opCommit:
		resp.Committed, err = n.commit(ctx, req.Layer)
		if err != nil && n.ctx.Err() != nil {
			err = ErrNotOpen
		}
	case opPending:
		resp.Committed = n.pending()
	case opStats:
		resp.Stats = n.stats()
	default:
		err = fmt.Errorf("the pager has no operation %q", req.Op)
	}
	return resp, err
}
