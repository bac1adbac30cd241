package commands

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func wantCode(t *testing.T, what string, code api.Code, err error) {
	t.Helper()
	if !api.HasCode(err, code) {
		t.Errorf("%s: got %v, want the code %s", what, err, code)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func readText(t *testing.T, files client.Files, read api.FileRead) string {
	t.Helper()
	content := testhost.Must(files.Read(t.Context(), read))(t)
	defer content.Close()
	return string(testhost.Must(io.ReadAll(content))(t))
}

func TestFileOperationsActAsTheirUserAndTellTheirErrorsApart(t *testing.T) {
	c, ctx := newTerminal(t), t.Context()
	s := c.session("file-operations", nil)
	c.Sh(t, s, `echo ann:x:1234:1234::/home/ann:/bin/sh >> /etc/passwd; echo staff2:x:1234: >> /etc/group
		mkdir -p /home/ann /small; chown 1234 /home/ann; mount -t tmpfs -o size=4k none /small; echo x > /private; chmod 600 /private`)
	files := c.Client.Files(s.ID)
	ann := func(path string) api.FileRef { return api.FileRef{Path: path, User: "ann"} }
	write := func(ref api.FileRef, content io.Reader) error {
		return errorOf(files.Write(ctx, api.FileWrite{FileRef: ref}, content))
	}

	note := ann("~/a/b c&d")
	entry := testhost.Must(files.Write(ctx, api.FileWrite{FileRef: note, Mode: "640", Metadata: map[string]string{"k": "v=1"}}, strings.NewReader("hello")))(t)
	if got := fmt.Sprintf("%s %s %d %o %s:%s %v", entry.Path, entry.Type, entry.Size, entry.Mode, entry.Owner, entry.Group, entry.Metadata); got != "/home/ann/a/b c&d file 5 640 ann:staff2 map[k:v=1]" {
		t.Errorf("wrote %s", got)
	}
	if write(note, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))) == nil {
		t.Error("a write whose content broke off succeeded")
	}
	if got := readText(t, files, api.FileRead{FileRef: note, Offset: 1, Length: 3}); got != "ell" {
		t.Errorf("read %q", got)
	}
	large := strings.Repeat("0123456789", 100_000)
	if entry = testhost.Must(files.Write(ctx, api.FileWrite{FileRef: note}, strings.NewReader(large)))(t); entry.Mode != 0o640 || entry.Metadata != nil {
		t.Errorf("replacing it gave %+v, want its mode kept and no metadata", entry)
	}
	if readText(t, files, api.FileRead{FileRef: note}) != large {
		t.Error("a large file came back changed")
	}
	if got := readText(t, files, api.FileRead{FileRef: ann("/proc/version")}); !strings.HasPrefix(got, "Linux") {
		t.Errorf("/proc/version has %q", got)
	}

	wantCode(t, "a missing file", api.CodeFileNotFound, errorOf(files.Stat(ctx, ann("~/none"))))
	wantCode(t, "a missing session", api.CodeNotFound, errorOf(c.Client.Files("none").Stat(ctx, note)))
	wantCode(t, "reading root's file", api.CodePermissionDenied, errorOf(files.Read(ctx, api.FileRead{FileRef: ann("/private")})))
	wantCode(t, "writing root's file", api.CodePermissionDenied, write(ann("/private"), strings.NewReader("x")))
	wantCode(t, "reading a directory", api.CodeIsDirectory, errorOf(files.Read(ctx, api.FileRead{FileRef: ann("~")})))
	wantCode(t, "listing a file", api.CodeNotDirectory, errorOf(files.List(ctx, note, 1)))
	wantCode(t, "making a directory twice", api.CodeFileExists, errorOf(files.MakeDirectory(ctx, api.DirectoryCreate{FileRef: ann("~/a")})))
	wantCode(t, "removing a full directory", api.CodeNotEmpty, files.Remove(ctx, ann("~/a"), false))
	wantCode(t, "filling a disk", api.CodeDiskFull, write(api.FileRef{Path: "/small/f"}, strings.NewReader(large)))
	wantCode(t, "no path", api.CodeInvalid, files.Remove(ctx, api.FileRef{}, true))

	testhost.Must(files.Move(ctx, api.FileMove{FileRef: note, To: "~/x/y/z"}))(t)
	if err := files.Remove(ctx, ann("~/a"), true); err != nil {
		t.Fatal(err)
	}
	c.Sh(t, s, "ln -s x/y /home/ann/link; mkdir /many; cd /many; seq 1001 | xargs touch")
	var listed []string
	for _, e := range testhost.Must(files.List(ctx, ann("~"), 2))(t) {
		listed = append(listed, strings.TrimSpace(fmt.Sprint(e.Name, " ", e.Type, " ", e.LinkTarget, " ", e.ResolvedPath)))
	}
	if want := []string{"link symlink x/y /home/ann/x/y", "x directory", "y directory"}; !slices.Equal(listed, want) {
		t.Errorf("listed %q, want %q", listed, want)
	}
	if many := testhost.Must(files.List(ctx, ann("/many"), 1))(t); len(many) != 1001 || many[1000].Name != "999" {
		t.Errorf("listed %d of 1001 files", len(many))
	}
}

func TestAWatchSeesChangesAndCarriesOnInAFork(t *testing.T) {
	c, ctx := newTerminal(t), t.Context()
	s := c.session("watched", nil)
	files := c.Client.Files(s.ID)
	testhost.Must(files.MakeDirectory(ctx, api.DirectoryCreate{FileRef: api.FileRef{Path: "/w/sub"}}))(t)
	watch := testhost.Must(files.Watch(ctx, api.WatchCreate{FileRef: api.FileRef{Path: "/w"}, Recursive: true, Entries: true}))(t)
	var offset int64
	expect := func(want string) *api.FileEvents {
		t.Helper()
		page, got := testhost.Must(files.Events(ctx, watch.ID, offset, 0))(t), ""
		for _, event := range page.Events {
			got += fmt.Sprintf("%s %s;", event.Type, event.Name)
		}
		if got != want || page.Lost {
			t.Fatalf("got %q (lost: %v), want %q", got, page.Lost, want)
		}
		offset = page.NextOffset
		return page
	}
	for _, want := range []string{"create sub/f;write sub/f;chmod sub/f;", "write sub/f;"} {
		testhost.Must(files.Write(ctx, api.FileWrite{FileRef: api.FileRef{Path: "/w/sub/f"}}, strings.NewReader("x")))(t)
		if entry := expect(want).Events[0].Entry; entry == nil || entry.Path != "/w/sub/f" {
			t.Errorf("the event has the entry %+v", entry)
		}
	}

	fork := c.Fork(t, c.Checkpoint(t, s))
	files = c.Client.Files(fork.ID)
	c.Sh(t, fork, "mkdir /w/new")
	expect("create new;")
	c.Sh(t, fork, "mv /w/sub/f /w/new/g; rm /w/new/g")
	expect("rename sub/f;create new/g;remove new/g;")
	c.Sh(t, fork, "exec 3>/w/a 4>/w/b; for i in $(seq 2100); do echo >&3; echo >&4; done")
	if !testhost.Must(files.Events(ctx, watch.ID, offset, time.Second))(t).Lost {
		t.Error("more events than are kept were not reported as lost")
	}
	if err := files.Unwatch(ctx, watch.ID); err != nil {
		t.Fatal(err)
	}
	wantCode(t, "a deleted watch", api.CodeWatchNotFound, errorOf(files.Events(ctx, watch.ID, 0, 0)))
}
