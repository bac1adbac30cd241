package main

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/blake3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// The bare FUSE server does the least that a verifying pager could. It has the
// pager's libraries and chunk size, one file of frames, its index in memory, and
// no cache. It shows the same content through the page cache, and around it.
const (
	commandBareFUSE = "bare-fuse"
	bareCached      = "cached"
	bareDirect      = "direct"
)

type bareIndex struct {
	// Offsets has one more entry than there are chunks.
	Offsets []int64
	Sums    [][32]byte
}

// startBareFUSE serves data from another process, and returns the mount.
func startBareFUSE(s *scope, data []byte) string {
	dir := s.TempDir()
	encoder := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false)))
	var frames []byte
	index := bareIndex{Offsets: []int64{0}}
	for chunk := range slices.Chunk(data, store.ChunkSize) {
		frames = encoder.EncodeAll(chunk, frames)
		index.Offsets, index.Sums = append(index.Offsets, int64(len(frames))), append(index.Sums, blake3.Sum256(chunk))
	}
	check(os.WriteFile(filepath.Join(dir, "frames"), frames, 0o600))
	check(os.Mkdir(filepath.Join(dir, "mount"), 0o700))

	cmd := exec.Command(must(os.Executable()), commandBareFUSE, "-dir", dir)
	cmd.Stderr = os.Stderr
	lifeline, ready := must(cmd.StdinPipe()), must(cmd.StdoutPipe())
	check(cmd.Start())
	s.Cleanup(func() { lifeline.Close(); check(cmd.Wait()) })
	check(gob.NewEncoder(lifeline).Encode(index))
	must(ready.Read(make([]byte, 1)))
	return filepath.Join(dir, "mount")
}

// serveBareFUSE takes its index from standard input, and serves until that closes.
func serveBareFUSE(dir string) error {
	var index bareIndex
	if err := gob.NewDecoder(os.Stdin).Decode(&index); err != nil {
		return err
	}
	frames, root := must(os.Open(filepath.Join(dir, "frames"))), &fs.Inode{}
	decoder := must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0)))
	server, err := fs.Mount(filepath.Join(dir, "mount"), root, &fs.Options{
		MountOptions: fuse.MountOptions{DirectMountStrict: true, MaxWrite: mib, DisableSplice: true},
		OnAdd: func(ctx context.Context) {
			for name, flags := range map[string]uint32{bareCached: fuse.FOPEN_KEEP_CACHE, bareDirect: fuse.FOPEN_DIRECT_IO} {
				file := &bareFile{bareIndex: index, frames: frames, decoder: decoder, flags: flags}
				root.AddChild(name, root.NewPersistentInode(ctx, file, fs.StableAttr{}), false)
			}
		},
	})
	if err != nil {
		return err
	}
	fmt.Println()
	_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, it is time to stop
	return server.Unmount()
}

type bareFile struct {
	fs.Inode
	bareIndex
	frames  *os.File
	decoder *zstd.Decoder
	flags   uint32
}

func (f *bareFile) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Mode, out.Size = 0o444, uint64(len(f.Sums))*store.ChunkSize
	out.SetTimeout(1 << 50)
	return 0
}

func (f *bareFile) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, f.flags, 0
}

var scratch = sync.Pool{New: func() any { return new([3 * mib]byte) }}

func (f *bareFile) Read(_ context.Context, _ fs.FileHandle, dest []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	end := min(offset+int64(len(dest)), int64(len(f.Sums))*store.ChunkSize)
	if offset >= end {
		return fuse.ReadResultData(nil), 0
	}
	first, last := offset/store.ChunkSize, (end-1)/store.ChunkSize
	buffer := scratch.Get().(*[3 * mib]byte)
	defer scratch.Put(buffer)
	start := f.Offsets[first]
	frames := buffer[mib:][:f.Offsets[last+1]-start]
	if _, err := f.frames.ReadAt(frames, start); err != nil {
		return nil, syscall.EIO
	}
	for i := first; i <= last; i++ {
		chunk, err := f.decoder.DecodeAll(frames[f.Offsets[i]-start:f.Offsets[i+1]-start], buffer[:0:mib])
		if err != nil || blake3.Sum256(chunk) != f.Sums[i] {
			return nil, syscall.EIO
		}
		at := i*store.ChunkSize - offset
		copy(dest[max(at, 0):], chunk[max(-at, 0):])
	}
	return fuse.ReadResultData(dest[:end-offset]), 0
}
