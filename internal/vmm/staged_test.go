package vmm

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestUnstagingTakesWrittenPagesAndLeavesTheRest(t *testing.T) {
	const page = 4096
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	jail := &Jail{Dir: t.TempDir()}
	t.Cleanup(func() { check(jail.unmount()) })
	check(jail.make(DefaultFirstUID))
	want := bytes.Repeat([]byte{'o'}, 1024*page)
	check(os.WriteFile(jail.path(FileChanges), want, 0o600))

	staged, err := jail.Create(FileStaged)
	check(err)
	defer staged.Close()
	check(staged.Truncate(int64(len(want))))
	// A page that was changed to zeros is no hole.
	for _, run := range []struct {
		first, pages int
		fill         byte
	}{{0, 1, 'a'}, {2, 1, 0}, {5, 600, 'b'}, {1023, 1, 'c'}} {
		data := bytes.Repeat([]byte{run.fill}, run.pages*page)
		_, err := staged.WriteAt(data, int64(run.first*page))
		check(err)
		copy(want[run.first*page:], data)
	}

	for range 2 { // the second finds nothing to do
		check(jail.unstage())
		if got, err := os.ReadFile(jail.path(FileChanges)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("the memory is wrong (%v)", err)
		}
		if _, err := os.Stat(jail.path(FileStaged)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the staged file is still there (%v)", err)
		}
	}

	check(os.Symlink(jail.path(FileChanges), jail.path(FileStaged)))
	if jail.unstage() == nil {
		t.Error("it followed a link that the VMM could have made")
	}
}
