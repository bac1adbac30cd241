package commands

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestFileOperationsMindLinksSpecialFilesAndAWatchsUser(t *testing.T) {
	c, ctx := newTerminal(t), t.Context()
	s := c.session("odd-files", nil)
	files := c.Client.Files(s.ID)
	c.Sh(t, s, "mkdir -p /w/real/deep; cd /w; mkfifo pipe; ln -s real/deep dir; ln -s ../new dir/link; ln -s loop loop")
	write := func(path string) error {
		return errorOf(files.Write(ctx, api.FileWrite{FileRef: api.FileRef{Path: path}}, strings.NewReader("x")))
	}
	for _, path := range []string{"/w/pipe", "/dev/zero", "/w/loop"} {
		wantCode(t, "reading "+path, api.CodeInvalid, errorOf(files.Read(ctx, api.FileRead{FileRef: api.FileRef{Path: path}})))
		wantCode(t, "writing "+path, api.CodeInvalid, write(path))
	}
	if err := write("/w/dir/link"); err != nil {
		t.Error(err)
	}
	if got, _ := c.Try(t, s, "readlink /w/dir/link; cat /w/real/new"); got != "../new\nx" {
		t.Errorf("a write to a link whose file is yet to be made left %q", got)
	}
	wantCode(t, "writing a path that ends in a slash", api.CodeInvalid, write("/w/folder/"))

	watch := testhost.Must(files.Watch(ctx, api.WatchCreate{FileRef: api.FileRef{Path: "/w", User: "1234"}, Recursive: true, Entries: true}))(t)
	c.Sh(t, s, "mkdir -m 700 /private; touch /private/secret; mv /private /w; touch /w/real/f; chmod 700 /w/real")
	events := testhost.Must(files.Events(ctx, watch.ID, 0, 0))(t).Events
	if len(events) == 0 || events[0].Name != "private" || events[0].Entry == nil {
		t.Errorf("the events are %+v", events)
	}
	for _, event := range events {
		if event.Name == "private/secret" || event.Name == "real/f" && event.Entry != nil {
			t.Errorf("the watch shows what its user cannot see: %+v", event)
		}
	}
}
