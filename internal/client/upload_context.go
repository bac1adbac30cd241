package client

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// terraformFiles change at every apply, so a context that held them would never plan clean.
var terraformFiles = []string{"**/.terraform", "**/*.tfstate", "**/*.tfstate.*"}

var patternSyntax = regexp.MustCompile(`[*?[\]!]`)

func (f BuildFiles) openContext() (io.ReadCloser, error) {
	root, err := realPath(f.Context)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory", f.Context)
	}
	ignored, err := f.ignored(root)
	if err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(packContext(writer, root, ignored)) }()
	return reader, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// ignored leaves the Dockerfile out, since any edit to it would run `COPY . .` again, but
// lets a "!" take it back. Terraform's files come last, or "!DIR" would send the state in DIR.
func (f BuildFiles) ignored(root string) (*patternmatcher.PatternMatcher, error) {
	patterns := []string{".dockerignore"}
	if dir, err := realPath(filepath.Dir(f.Dockerfile)); err == nil {
		own, err := filepath.Rel(root, filepath.Join(dir, filepath.Base(f.Dockerfile)))
		if err == nil && filepath.IsLocal(own) {
			own = patternSyntax.ReplaceAllString(own, "?")
			patterns = append(patterns, own, own+".dockerignore")
		}
	}
	path := f.Dockerfile + ".dockerignore"
	if _, err := os.Stat(path); err != nil {
		path = filepath.Join(f.Context, ".dockerignore")
	}
	users, err := readIgnoreFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	matcher, err := patternmatcher.New(slices.Concat(patterns, users, terraformFiles))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return matcher, nil
}

func readIgnoreFile(path string) ([]string, error) {
	file, err := fileAt(path)()
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	patterns, err := ignorefile.ReadAll(file)
	// Such patterns would match nothing, and what they were to keep out would be sent.
	if slices.ContainsFunc(patterns, func(pattern string) bool { return strings.ContainsAny(pattern, "\x00\r") }) {
		return nil, errors.New("it holds a NUL or a lone CR: save it as UTF-8, with LF or CRLF")
	}
	return patterns, err
}

// packContext writes a tar with no times or owners. It follows no link.
func packContext(w io.Writer, root string, ignored *patternmatcher.PatternMatcher) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	archive := tar.NewWriter(buffered)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, unreadable error) error {
		name, err := filepath.Rel(root, path)
		if err != nil || name == "." {
			return errors.Join(err, unreadable)
		}
		switch out, err := ignored.MatchesOrParentMatches(name); {
		case err != nil:
			return fmt.Errorf(".dockerignore: %w", err)
		case out && entry.IsDir() && !mayTakeBack(ignored, name):
			return fs.SkipDir
		case out:
			return nil
		case unreadable != nil:
			return unreadable
		}
		return packEntry(archive, path, filepath.ToSlash(name), entry)
	})
	if err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffered.Flush())
}

// mayTakeBack reports whether a "!" could match something under dir.
func mayTakeBack(ignored *patternmatcher.PatternMatcher, dir string) bool {
	return slices.ContainsFunc(ignored.Patterns(), func(p *patternmatcher.Pattern) bool {
		return p.Exclusion() && (patternSyntax.MatchString(p.String()) || strings.HasPrefix(p.String(), dir+string(filepath.Separator)))
	})
}

func packEntry(archive *tar.Writer, path, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
	if runtime.GOOS == "windows" {
		header.Mode = 0o755 // as Docker does, since there is no telling what is a program
	}
	switch info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err != nil {
			return err
		}
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, filepath.ToSlash(target), 0o777
		return archive.WriteHeader(header)
	case fs.ModeSocket, fs.ModeNamedPipe, fs.ModeDevice, fs.ModeDevice | fs.ModeCharDevice:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	header.Size = info.Size()
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err := io.Copy(archive, file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
