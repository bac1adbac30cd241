package archive

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Target says where an archive goes. As with cp -R, the copy is made inside
// Path if that is a directory, and otherwise takes that name.
type Target struct {
	Path string
	// Name is the top entry that the receiver expects. With "." or none, every
	// entry goes into the directory Path.
	Name string
	// Owner, if set, owns all that is made.
	Owner *Owner
}

// Owner is a user and a group.
type Owner struct{ UID, GID int }

// Unpack writes an archive that need not be trusted: it changes nothing but the
// one file or directory that target names. If it fails, the files that were
// complete remain, and the one that it was writing is as it was before.
func Unpack(r io.Reader, target Target, progress Progress) (api.Copy, error) {
	target.Name = cmp.Or(target.Name, ".")
	if target.Name != "." && (!filepath.IsLocal(target.Name) || filepath.Base(target.Name) != target.Name) {
		return api.Copy{}, fmt.Errorf("%q cannot be a file's name here", target.Name)
	}
	u := &unpacker{writer: writer{owner: target.Owner, progress: progress, buffer: make([]byte, blockSize)}, Target: target}
	err := u.unpack(tar.NewReader(unending{r}))
	if u.root != nil {
		err = errors.Join(err, u.finish())
	}
	return u.copied, err
}

// unending makes an error of a stream that stops before tar's end marker, which
// package tar would accept between two entries.
type unending struct{ io.Reader }

func (r unending) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	switch {
	case n > 0 && errors.Is(err, io.EOF):
		return n, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return n, errors.New("the copy was cut short")
	}
	return n, err
}

type unpacker struct {
	Target
	writer
	// onlyFile is set once the top entry has turned out to be a file.
	onlyFile bool
}

func (u *unpacker) unpack(entries *tar.Reader) error {
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && u.root == nil:
			return errors.New("the archive is empty")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case header.Typeflag != tar.TypeXGlobalHeader:
			err = u.entry(header, entries)
		case header.PAXRecords[errorRecord] != "":
			err = fmt.Errorf("the sender failed: %.1000q", header.PAXRecords[errorRecord])
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) entry(header *tar.Header, content io.Reader) error {
	name, ok := u.below(header.Name)
	isTop := name == "."
	if !ok || u.onlyFile || (isTop && header.Typeflag != tar.TypeDir && (u.root != nil || u.Name == "." || header.Typeflag != tar.TypeReg)) {
		return fmt.Errorf("the archive's entry %.200q is not part of %q, so it was refused", header.Name, u.Name)
	}
	if u.root == nil {
		var err error
		u.onlyFile = isTop && header.Typeflag == tar.TypeReg
		if u.onlyFile {
			name, err = u.openForFile()
		} else if isTop {
			err = u.openForDirectory(permissions(header))
		} else {
			err = u.openForDirectory(0o755)
		}
		if err != nil {
			return err
		}
	}
	if err := u.write(name, header, content); err != nil {
		return fmt.Errorf("%q: %w", filepath.Join(u.root.Name(), name), err)
	}
	return nil
}

// below returns an entry's local path from the top entry.
func (u *unpacker) below(entry string) (string, bool) {
	entry = path.Clean(entry)
	if entry == u.Name {
		return ".", true
	}
	rest, ok := strings.CutPrefix(entry, u.Name+"/")
	rest = filepath.FromSlash(rest)
	return rest, (ok || u.Name == ".") && filepath.IsLocal(rest)
}

// place applies cp's rule. A link is followed only where the caller named it
// and it leads to a directory, since an earlier archive may have made it.
func (u *unpacker) place() (existing fs.FileInfo, err error) {
	u.copied.Path = filepath.Clean(u.Path)
	if info, err := os.Stat(u.Path); err == nil && info.IsDir() {
		if u.Name == "." {
			return info, nil
		}
		u.copied.Path = filepath.Join(u.Path, u.Name)
	} else if filepath.Base(u.Path) == "." {
		return nil, fmt.Errorf("there is no directory %q: make it first", u.copied.Path)
	}
	existing, err = os.Lstat(u.copied.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Dir(u.copied.Path)); err != nil {
			return nil, fmt.Errorf("there is no directory %q: make it first", filepath.Dir(u.copied.Path))
		}
		return nil, nil
	}
	if err == nil && existing.Mode().Type() == fs.ModeSymlink {
		return nil, fmt.Errorf("%q is a symbolic link: name what it leads to, or remove it", u.copied.Path)
	}
	return existing, err
}

func (u *unpacker) openForFile() (name string, _ error) {
	existing, err := u.place()
	switch {
	case err != nil:
		return "", err
	case existing != nil && !existing.Mode().IsRegular():
		return "", fmt.Errorf("%q is not a regular file, so a file cannot replace it", u.copied.Path)
	case u.copied.Path == filepath.Clean(u.Path) && os.IsPathSeparator(u.Path[len(u.Path)-1]):
		return "", fmt.Errorf("there is no directory %q: make it first", u.Path)
	}
	u.root, err = os.OpenRoot(filepath.Dir(u.copied.Path))
	return filepath.Base(u.copied.Path), err
}

// openForDirectory confines all later writes to the copy itself, not to its parent.
func (u *unpacker) openForDirectory(mode fs.FileMode) error {
	existing, err := u.place()
	switch {
	case err != nil:
	case existing == nil:
		err = os.Mkdir(u.copied.Path, 0o700)
	case !existing.IsDir():
		err = fmt.Errorf("%q is a file, so a directory cannot replace it", u.copied.Path)
	}
	if err != nil {
		return err
	}
	u.root, err = os.OpenRoot(u.copied.Path)
	if err != nil || existing != nil {
		return err
	}
	return u.adoptDirectory(".", mode)
}
