package commands

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestDiffListsTheFilesThatDifferAndWakesNothing(t *testing.T) {
	c := newTerminal(t)
	s := c.session("compared", nil)
	// The files in /d/many take more than a page, and nothing is synced.
	c.Sh(t, s, `mkdir -p /d/many; cd /d; for f in same sly mode owner type gone many.txt; do echo old > $f; done
		touch -t 200101010000 sly; ln -s same link; cd many; seq 2100 | xargs touch`)
	before := testhost.Must(c.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{Naming: api.Naming{Name: "compared"}, SessionID: s.ID}))(t)
	fork := c.Fork(t, before)
	c.Sh(t, fork, `cd /d; echo old > same; echo new > sly; touch -t 200101010000 sly; chmod 600 mode; chown 7:7 owner
		rm type gone link many/999; mkdir type; ln -s sly link; echo longer > many.txt
		touch "$(printf 'x\n\033')" "$(printf 'x\376')" "$(printf 'x\377')" 'x\xff'`)
	want := []string{
		"removed /d/gone", "changed /d/link link_target", "removed /d/many/999", "changed /d/many.txt content",
		"changed /d/mode mode", "changed /d/owner owner", "changed /d/sly content", "changed /d/type type",
		`added /d/x\n\x1b`, `added /d/x\\xff`, `added /d/x\xfe`, `added /d/x\xff`,
	}
	check := func(line string) {
		t.Helper()
		var got []string
		diff := asJSON[api.Diff](c, line)
		for _, f := range diff.Files {
			got = append(got, strings.Join(append([]string{string(f.Change), f.Path}, f.Fields...), " "))
		}
		if !slices.Equal(got, want) || diff.FilesTruncated {
			t.Errorf("cairn %s listed %q, want %q", line, got, want)
		}
	}
	check("diff checkpoint:compared " + fork.ID)
	c.expect(0, "diff session:compared "+fork.ID+" --path /d/many", "removed  file  /d/many/999\n")
	c.expect(0, "diff session:compared "+fork.ID+" --path /d/same", "No files differ.")
	c.expect(1, "diff session:compared "+fork.ID+" --path /proc/1", "left out")

	resting := c.Desire(t, fork, api.DesiredSuspended)
	check("diff session:compared " + fork.ID + " --path /d/")
	if after := testhost.Must(c.Client.Sessions.Get(t.Context(), fork.ID))(t); after.State != api.SessionSuspended || after.Epoch != resting.Epoch {
		t.Errorf("the diff left a suspended session %s, at epoch %d from %d", after.State, after.Epoch, resting.Epoch)
	}
	c.AwaitNoVMs(t)

	stranger := c.Session(t, api.SessionCreate{TemplateID: s.TemplateID, DesiredState: api.DesiredSuspended})
	c.expect(1, "diff "+stranger.ID+" "+fork.ID, "not of one lineage")
	c.expect(1, "diff compared "+fork.ID, "session:compared or checkpoint:compared")
	if err := c.Client.Checkpoints.Delete(t.Context(), before.ID); err != nil {
		t.Fatal(err)
	}
	c.expect(1, "diff "+before.ID+" "+fork.ID, "is in the trash")
	if err := c.Client.Checkpoints.Purge(t.Context(), before.ID); err != nil {
		t.Error(err)
	}
}

func TestDiffListsTheProposalsThatDiffer(t *testing.T) {
	c := newTerminal(t)
	policy := c.Policy(t, map[string]api.EgressRule{"shop": {Host: "shop.test", ConnectTo: testhost.FreeAddress()}})
	s := c.Session(t, api.SessionCreate{TemplateID: c.Builtin(t).ID, PolicyID: policy, Writes: api.WritesStaged})
	const post = `post() { wget -q -O /dev/null --post-data "$2" "http://shop.test/$1"; }; `
	c.Sh(t, s, post+"post copied 1")
	fork := c.Fork(t, c.Checkpoint(t, s))
	c.Sh(t, s, post+"post same 1; post reworded 1; post first 1")
	c.Sh(t, fork, post+"post same 1; post reworded 2; post second 1")
	copied := testhost.Must(c.Client.Proposals(t.Context(), api.ProposalFilter{Session: fork.ID}))(t)[0]
	testhost.Must(c.Client.Reject(t.Context(), copied.ID, api.ProposalReject{}))(t)

	line := "diff " + s.ID + " " + fork.ID + " --path /bin"
	var got []string
	for _, d := range asJSON[api.Diff](c, line).Proposals {
		got = append(got, strings.Join(append([]string{string(d.Change), cmp.Or(d.A, d.B).Path}, d.Fields...), " "))
	}
	if want := []string{"changed /copied state", "changed /reworded content", "removed /first", "added /second"}; !slices.Equal(got, want) {
		t.Errorf("it listed %q, want %q", got, want)
	}
	c.expect(0, line, "No files differ.", "POST http://shop.test/copied", copied.ID+" rejected")
}
