// Package archive is the form in which files go into and out of a guest: a tar
// stream, with each directory before its content.
//
// It carries regular files with their times, directories, symbolic links, and
// permission bits. It carries no owner and no set-ID bit. A sender that fails
// part of the way ends with a PAX global header, whose CAIRN.error record says
// why. A stream without tar's end marker was cut short.
package archive

import (
	"archive/tar"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"
)

const (
	errorRecord = "CAIRN.error"
	blockSize   = 256 << 10
)

// Progress hears how many bytes of files have been copied so far. It may be nil.
type Progress func(bytes int64)

// Name is the top entry of an archive of source, a path with slashes. It is "."
// for a path such as "dir/.", which stands for a directory's content.
func Name(source string) string {
	if name := path.Base(source); name != "/" && name != ".." {
		return name
	}
	return "."
}

// walk visits source and all below it. It follows a link only if source is one.
func walk(source string, visit func(file, name string, info fs.FileInfo) error) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is neither a regular file nor a directory", source)
	}
	resolved, err := filepath.EvalSymlinks(source)
	if err != nil {
		return err
	}
	top := Name(filepath.ToSlash(source))
	return filepath.Walk(resolved, func(file string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		below, err := filepath.Rel(resolved, file)
		if err != nil {
			return err
		}
		return visit(file, path.Join(top, filepath.ToSlash(below)), info)
	})
}

// Size returns how many bytes the files at source hold, or why they cannot be packed.
func Size(source string) (size int64, err error) {
	err = walk(source, func(_, _ string, info fs.FileInfo) error {
		if info.Mode().IsRegular() {
			size += info.Size()
		}
		return nil
	})
	return size, err
}

// Pack writes an archive of a file or a directory.
func Pack(w io.Writer, source string, progress Progress) error {
	p := packer{tar: tar.NewWriter(w), buffer: make([]byte, blockSize), progress: progress}
	if err := walk(source, p.add); err != nil {
		// Inside a file this fails, and the stream is merely cut short.
		_ = p.tar.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{errorRecord: err.Error()}})
		return err
	}
	return p.tar.Close()
}

type packer struct {
	tar      *tar.Writer
	buffer   []byte
	sent     int64
	progress Progress
}

func (p *packer) add(file, name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime().Truncate(time.Second)}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		return p.addFile(file, header)
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case fs.ModeSymlink:
		target, err := os.Readlink(file)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
	default:
		// The receiver leaves it out, and can say so.
		header.Typeflag = tar.TypeFifo
	}
	return p.tar.WriteHeader(header)
}

func (p *packer) addFile(name string, header *tar.Header) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	for left := header.Size; left > 0; {
		n, err := io.ReadFull(file, p.buffer[:min(left, blockSize)])
		if err != nil {
			return fmt.Errorf("%s could not be read to its end: %w", name, err)
		}
		if _, err := p.tar.Write(p.buffer[:n]); err != nil {
			return err
		}
		left -= int64(n)
		p.sent += int64(n)
		if p.progress != nil {
			p.progress(p.sent)
		}
	}
	return nil
}
