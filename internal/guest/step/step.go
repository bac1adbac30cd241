// Package step is `cairn-guest step`, the guest's part in a Dockerfile's build.
// A build boots the agent of the hostd that runs it, so this interface can change.
package step

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
)

// The operations, with their arguments.
const (
	// Pack SOURCE... writes a bundle to standard output.
	Pack = "pack"
	// Place DESTINATION takes JSON, and reads a bundle from standard input.
	Place = "place"
	// MakeDir PATH USER makes the directories that are missing.
	MakeDir = "mkdir"
	// Settle ends what a RUN left outside the disk.
	Settle = "settle"
)

const bufferSize = 256 << 10

// Owner is a user and a group.
type Owner struct{ UID, GID int }

// Do carries out an operation. lookUp reads "user" or "user:group".
func Do(operation string, args []string, lookUp func(string) (Owner, error)) error {
	if operation == Settle {
		return settle()
	}
	if err := enterDisk(); err != nil {
		return err
	}
	switch {
	case operation == Pack:
		out := bufio.NewWriterSize(os.Stdout, bufferSize)
		return errors.Join(bundle.Pack(out, disk{}, args, nil), out.Flush())
	case operation == MakeDir && len(args) == 2:
		p, err := newPlacer(bundle.Destination{Path: args[0], Owner: args[1]}, lookUp)
		if err != nil {
			return err
		}
		return p.makeDirs(p.Path)
	case operation == Place && len(args) == 1:
		var to bundle.Destination
		if err := json.Unmarshal([]byte(args[0]), &to); err != nil {
			return err
		}
		// Unlike in USER, a number by itself is the group's too.
		if _, err := strconv.ParseUint(to.Owner, 10, 32); err == nil {
			to.Owner += ":" + to.Owner
		}
		p, err := newPlacer(to, lookUp)
		if err != nil {
			return err
		}
		return p.place(bufio.NewReaderSize(os.Stdin, bufferSize))
	}
	return fmt.Errorf("%q is not a step of a build", operation+" "+strings.Join(args, " "))
}

// enterDisk makes the root the disk alone, without /proc and all else that is mounted on it.
func enterDisk() error {
	// The mount lasts for as long as this descriptor.
	root, err := unix.OpenTree(unix.AT_FDCWD, "/", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	if err := unix.Fchdir(root); err != nil {
		return os.NewSyscallError("fchdir", err)
	}
	return os.NewSyscallError("chroot", unix.Chroot("."))
}
