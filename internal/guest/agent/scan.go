package agent

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// scanPageBytes ends a page of long paths well within what hostd reads of a reply.
const scanPageBytes = 2 << 20

// scanner fills one page.
type scanner struct {
	guest.Scan
	root       string
	leftOut    map[string]bool
	rootDevice uint64
	bytes      int
}

func scan(r *http.Request, call guest.ScanCall) (any, error) {
	if len(call.Hash) > 0 {
		return hashFiles(r.Context(), call.Hash)
	}
	var top unix.Stat_t
	leftOut, err := leftOutOfScans()
	if err := errors.Join(err, unix.Stat("/", &top)); err != nil {
		return nil, err
	}
	s := scanner{root: string(call.Root), leftOut: leftOut, rootDevice: top.Dev}
	resume := strings.FieldsFunc(string(call.After), func(r rune) bool { return r == '/' })
	err = s.visit(r.Context(), "/", len(call.After) > 0, resume)
	return s.Scan, err
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// leftOutOfScans is what Cairn and the kernel provide, and each mount that is not of
// a disk or of memory. Even a look at a FUSE mount would wait for its frozen daemon.
func leftOutOfScans() (map[string]bool, error) {
	leftOut := map[string]bool{}
	for _, path := range []string{"/proc", "/sys", "/dev", runDir, ownPath, "/etc/hostname", "/etc/machine-id", "/etc/hosts", "/etc/resolv.conf"} {
		leftOut[path] = true
	}
	mounts, err := os.ReadFile("/proc/self/mounts")
	for line := range strings.Lines(string(mounts)) {
		fields := strings.Split(line, " ")
		if len(fields) < 3 || fields[1] == "/" {
			continue
		}
		local := slices.Contains([]string{"ext2", "ext3", "ext4", "xfs", "btrfs", "vfat", "tmpfs", "ramfs"}, fields[2])
		if !local || fields[0] == modulesDevice {
			leftOut[mountEscapes.Replace(fields[1])] = true
		}
	}
	return leftOut, err
}

// visit adds path, unless an earlier page has listed it, and what is under it. resume
// is the names that lead from path to the end of the page before.
func (s *scanner) visit(ctx context.Context, path string, listed bool, resume []string) error {
	if s.leftOut[path] {
		return nil
	}
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return unlessGone(path, err)
	}
	aboveRoot := len(path) < len(s.root)
	if !listed && !aboveRoot {
		s.add(path, &stat)
	}
	if s.More || stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	if aboveRoot {
		name, _, _ := strings.Cut(strings.TrimPrefix(s.root[len(path):], "/"), "/")
		return s.visit(ctx, filepath.Join(path, name), listed, resume[min(1, len(resume)):])
	}
	return s.visitChildren(ctx, path, resume)
}

func (s *scanner) visitChildren(ctx context.Context, dir string, resume []string) error {
	after := ""
	if len(resume) > 0 {
		after = resume[0]
		if err := s.visit(ctx, filepath.Join(dir, after), true, resume[1:]); err != nil {
			return err
		}
	}
	for !s.More {
		names, err := namesAfter(ctx, dir, after)
		if err != nil {
			return unlessGone(dir, err)
		}
		for _, name := range names {
			if err := s.visit(ctx, filepath.Join(dir, name), false, nil); err != nil || s.More {
				return err
			}
			after = name
		}
		if len(names) <= guest.ScanPage {
			break
		}
	}
	return nil
}

func (s *scanner) add(path string, stat *unix.Stat_t) {
	if len(s.Entries) == guest.ScanPage || s.bytes > scanPageBytes {
		s.More = true
		return
	}
	entry := guest.ScanEntry{Path: []byte(path), Mode: stat.Mode, UID: stat.Uid, GID: stat.Gid, Device: stat.Rdev}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Size = stat.Size
		if stat.Dev == s.rootDevice {
			entry.Inode, entry.ChangedAt = stat.Ino, stat.Ctim.Nano()
		}
	case unix.S_IFLNK:
		target, _ := os.Readlink(path) // it fails only if the link has just changed
		entry.Target = []byte(target)
	}
	s.Entries = append(s.Entries, entry)
	s.bytes += len(entry.Path) + len(entry.Target)
}

// namesAfter returns a directory's next names in order, up to one more than fill a page.
// It never holds them all, since the guest would end with an agent that ran out of memory.
func namesAfter(ctx context.Context, dir, after string) (names []string, _ error) {
	file, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for ctx.Err() == nil {
		batch, err := file.Readdirnames(guest.ScanPage)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		names = append(names, slices.DeleteFunc(batch, func(name string) bool { return name <= after })...)
		slices.Sort(names)
		names = slices.Compact(names)
		names = names[:min(len(names), guest.ScanPage+1)]
	}
	return nil, ctx.Err()
}

// unlessGone passes over a path that a running workload has just removed or replaced.
func unlessGone(path string, err error) error {
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil
	}
	return fileProblem(path[:min(len(path), 500)], err)
}
