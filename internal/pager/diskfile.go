package pager

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A Disk volume is kept in one sparse file.
//
//	header  4 KiB: a diskHeader in JSON, padded with zeros
//	map     one bit for each page, lowest first, set if the page was written
//	data    from the next multiple of 1 MiB: each written page, at its own offset
//
// The header never changes, and the map's bits are only ever set, after their data is
// durable. So any part of an interrupted update is valid, and no journal is needed.
// Seals and commits leave no trace here.
//
// The one exception is a disk over a hold. Its header has heldDiskVersion, which every
// pager refuses, until a rebase writes an ordinary one over it, within one sector.
const diskVersion, heldDiskVersion = 1, 2

type diskHeader struct {
	Version int         `json:"version"`
	Base    store.Image `json:"base"`
	Hold    string      `json:"hold,omitempty"`
}

// A diskFile makes an overlay durable.
type diskFile struct {
	*overlay
	base     store.Image
	survivor bool // an earlier pager left it

	syncMu  sync.Mutex
	linked  bool   // the file's name is durable
	failed  error  // the first failure to sync
	unsaved bitmap // groups of the map that have changed; guarded by the volume's lock
}

// openDiskFile creates the file, or opens the one that an earlier pager left. That one keeps its own base.
func openDiskFile(path string, base store.Image, hold string) (*diskFile, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	mapSize := ceilDiv(ceilDiv(base.Size, pageSize), groupBits) * groupBytes
	d := &diskFile{
		overlay: &overlay{
			file: f, start: ceilDiv(pageSize+mapSize, 1<<20) << 20, present: bitmap{}, blank: bitmap{},
			allowance: allowance{dir: filepath.Dir(path), shares: true},
		},
		base:    base,
		unsaved: bitmap{},
	}
	header := make([]byte, pageSize)
	_, err = f.ReadAt(header, 0)
	if err == nil || errors.Is(err, io.EOF) {
		// A blank header was never synced, so nothing in the file was promised.
		header = bytes.TrimRight(header, "\x00")
		if len(header) > 0 {
			err = d.load(header, mapSize)
		} else if err = d.create(mapSize, hold); err != nil {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return d, nil
}

func (d *diskFile) size() int64 { return d.start + ceilDiv(d.base.Size, pageSize)*pageSize }

func (d *diskFile) create(mapSize int64, hold string) error {
	fields := diskHeader{Version: diskVersion, Base: d.base, Hold: hold}
	if hold != "" {
		fields.Version = heldDiskVersion
	}
	header, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	if info, err := d.file.Stat(); err != nil || info.Size() > 0 {
		if err := d.file.Truncate(0); err != nil {
			return err
		}
	}
	if err := d.file.Truncate(d.size()); err != nil {
		return err
	}
	// With room for the whole map, a full file system cannot fail an fsync.
	if err := unix.Fallocate(int(d.file.Fd()), 0, 0, pageSize+mapSize); isFull(err) {
		return &fs.PathError{Op: "allocate", Path: d.file.Name(), Err: err}
	}
	_, err = d.file.WriteAt(header, 0)
	return err
}

func (d *diskFile) rebase(base store.Image) error {
	header, err := json.Marshal(diskHeader{Version: diskVersion, Base: base})
	if err != nil {
		return err
	}
	padded := make([]byte, pageSize)
	copy(padded, header)
	if _, err := d.file.WriteAt(padded, 0); err != nil {
		return err
	}
	return d.file.Sync()
}

func (d *diskFile) load(text []byte, mapSize int64) error {
	var header diskHeader
	err := json.Unmarshal(text, &header)
	switch {
	case header.Hold != "":
		return fmt.Errorf("%s lay over a capture that was lost with an earlier pager (close the volume to discard it)", d.file.Name())
	case header.Version > diskVersion:
		return fmt.Errorf("%s: disk format %d was %w", d.file.Name(), header.Version, store.ErrNewerFormat)
	case err != nil:
		return fmt.Errorf("%s has an unreadable header (close the volume to discard it): %w", d.file.Name(), err)
	case header.Base.Size != d.base.Size:
		return fmt.Errorf("an earlier pager left it with %d bytes, not %d: close it to discard that", header.Base.Size, d.base.Size)
	}
	d.base, d.survivor, d.unclean = header.Base, true, true
	if info, err := d.file.Stat(); err != nil || info.Size() != d.size() {
		return errors.Join(fmt.Errorf("%s has the wrong length (close the volume to discard it)", d.file.Name()), err)
	}
	saved := make([]byte, mapSize)
	if _, err := d.file.ReadAt(saved, pageSize); err != nil {
		return err
	}
	for at := int64(0); at < mapSize; at += 8 {
		if word := binary.LittleEndian.Uint64(saved[at:]); word != 0 {
			d.present.group(at / groupBytes)[at%groupBytes/8] = word
		}
	}
	return nil
}

// sync makes all earlier writes durable. After one failure it always fails, because
// the kernel reports lost pages only once.
func (d *diskFile) sync(volumeLock sync.Locker) error {
	d.syncMu.Lock()
	defer d.syncMu.Unlock()
	if d.failed == nil {
		d.failed = d.flush(volumeLock)
	}
	return d.failed
}

// flush holds the volume's lock only to copy the map.
func (d *diskFile) flush(volumeLock sync.Locker) error {
	groups := map[int64][]byte{}
	volumeLock.Lock()
	for index := range d.unsaved.all() {
		for _, word := range d.present.group(index) {
			groups[index] = binary.LittleEndian.AppendUint64(groups[index], word)
		}
	}
	clear(d.unsaved)
	volumeLock.Unlock()

	if err := d.file.Sync(); err != nil {
		return err
	}
	for index, group := range groups {
		if _, err := d.file.WriteAt(group, pageSize+index*groupBytes); err != nil {
			return err
		}
	}
	if len(groups) > 0 {
		if err := d.file.Sync(); err != nil {
			return err
		}
	}
	if d.linked {
		return nil
	}
	dir, err := os.Open(filepath.Dir(d.file.Name()))
	if err != nil {
		return err
	}
	defer dir.Close()
	err = dir.Sync()
	d.linked = err == nil
	return err
}
