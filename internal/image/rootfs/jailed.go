package rootfs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/jail"
)

// What a jail can write.
const (
	filesInJail = "/image"
	diskInJail  = "/disk"
)

var task = jail.NewTask("cairn-unpack", work)

// work does a job, inside the jail.
func work(input io.Reader, output io.Writer) error {
	var j job
	request := json.NewDecoder(input)
	if err := request.Decode(&j); err != nil {
		return err
	}
	input = io.MultiReader(request.Buffered(), input)
	reports := json.NewEncoder(output)
	o := Options{DiskBytes: j.DiskBytes, Progress: func(done, total int64) {
		_ = reports.Encode(report{Done: done, Total: total}) // if hostd has gone, this process is being killed
	}}

	var (
		result outcome
		err    error
	)
	switch {
	case j.Format != nil:
		err = j.Format.Format(context.Background(), diskInJail)
	case j.Layers != nil:
		err = result.fromLayers(input, j.Layers, o)
	default:
		err = result.fromArchive(input, j.Archive.Size, o)
	}
	if err == nil && j.Format == nil {
		err = result.measure(o.DiskBytes)
	}
	if err != nil {
		result = outcome{Error: err.Error(), HostFull: errors.Is(err, syscall.ENOSPC)}
	}
	return reports.Encode(report{Outcome: &result})
}

func (t *unpacked) fromArchive(archive io.Reader, size int64, o Options) error {
	// Only its entries tell what an archive is, and a compressed one can be
	// read only in order, so every kind is first unpacked as it stands.
	outer, err := newUnpacker(filepath.Join(filesInJail, "archive"), o.DiskBytes)
	if err != nil {
		return err
	}
	if err := outer.unpackArchive(o.meter(size).reader(archive)); err != nil {
		return err
	}
	found, err := findImage(folder(outer.root))
	switch {
	case err != nil:
		return err
	case found == nil:
		t.Contents.Root = outer.root
		return outer.programs.check()
	}
	return errors.Join(found.unpack(t, o), os.RemoveAll(outer.root))
}

// fromLayers reads the layers from input, where each follows the last.
func (t *unpacked) fromLayers(input io.Reader, j *layersJob, o Options) error {
	config, err := v1.ParseConfigFile(bytes.NewReader(j.Config))
	if err != nil {
		return err
	}
	found, current := layered{config: config}, io.LimitReader(input, 0)
	for _, size := range j.Sizes {
		found.layers = append(found.layers, layer{size, func() (io.ReadCloser, error) {
			_, err := io.Copy(io.Discard, current)
			current = io.LimitReader(input, size)
			return io.NopCloser(current), err
		}})
	}
	return found.unpack(t, o)
}

// measure completes Contents, and checks that they fit a disk.
func (t *unpacked) measure(diskBytes int64) error {
	t.Contents.Xattrs = true
	err := filepath.WalkDir(t.Contents.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var stat syscall.Stat_t
		if err := syscall.Lstat(path, &stat); err != nil {
			return err
		}
		t.Contents.Files++
		if entry.IsDir() {
			t.Contents.Bytes += blockSize
		} else {
			t.Contents.Bytes += stat.Blocks * 512 / int64(stat.Nlink)
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case t.Contents.Files == 1:
		return errors.New("it holds no files")
	}
	return t.Contents.CheckFits(diskBytes)
}

// meter adds up what is read from one or more streams, in turn.
type meter struct {
	done, total int64
	report      func(done, total int64)
}

func (o Options) meter(total int64) *meter { return &meter{total: total, report: o.Progress} }

func (m *meter) reader(r io.Reader) io.Reader { return io.TeeReader(r, m) }

func (m *meter) Write(p []byte) (int, error) {
	m.done += int64(len(p))
	m.report(m.done, m.total)
	return len(p), nil
}
