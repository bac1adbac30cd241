package build

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
)

func TestAStepsKeyFollowsWhatItDependsOn(t *testing.T) {
	type inputs struct {
		*dockerBuild
		arg, copied, other string
	}
	// The steps are the first stage's RUN, and then the second's three.
	const text = "FROM tool AS a\nRUN a\nFROM base\nCOPY copied /\nCOPY --from=a b /\nARG A\nRUN c"
	keys := func(change func(*inputs)) []string {
		in := inputs{dockerBuild: &dockerBuild{
			build: &build{}, images: map[string]*baseImage{"tool": {}, "base": {}}, steps: map[*dockerfile.Step]*plannedStep{},
		}}
		change(&in)
		archive := imagetest.Tar(t, imagetest.File("copied", 0o644, in.copied), imagetest.File("other", 0o644, in.other))
		target, err := dockerfile.Plan(text, dockerfile.Options{Args: map[string]string{"A": in.arg}},
			func(string) (dockerfile.Config, error) { return dockerfile.Config{}, nil })
		if err == nil {
			in.context, err = bundle.OpenContext(t.Context(), io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive))))
		}
		if err == nil {
			_, err = in.addKeys(target)
		}
		if err != nil {
			t.Fatal(err)
		}
		var keys []string
		for _, step := range slices.Concat(target.Steps[1].Source().Steps, target.Steps) {
			keys = append(keys, in.steps[step].key)
		}
		return keys
	}
	before := keys(func(*inputs) {})
	for name, c := range map[string]struct {
		change func(*inputs)
		rerun  string
	}{
		"a file that is not copied": {func(in *inputs) { in.other = "x" }, "...."},
		"the template's env":        {func(in *inputs) { in.t.Env = map[string]string{"A": "x"} }, "...."},
		"an argument":               {func(in *inputs) { in.arg = "x" }, "...x"},
		"a file that is copied":     {func(in *inputs) { in.copied = "x" }, ".xxx"},
		"the target's tag":          {func(in *inputs) { in.images["base"].digest = "x" }, ".xxx"},
		"the other stage's tag":     {func(in *inputs) { in.images["tool"].digest = "x" }, "x.xx"},
		"the policy":                {func(in *inputs) { in.rules = "x" }, "xxxx"},
		"the host":                  {func(in *inputs) { in.surroundings = "x" }, "xxxx"},
		"the disk":                  {func(in *inputs) { in.t.DiskMiB++ }, "xxxx"},
	} {
		rerun := []byte("....")
		for i, key := range keys(c.change) {
			if key != before[i] {
				rerun[i] = 'x'
			}
		}
		if string(rerun) != c.rerun {
			t.Errorf("a change to %s reruns %s, want %s", name, rerun, c.rerun)
		}
	}
}

func TestAnImagesCommandStartsOnlyWhenAskedFor(t *testing.T) {
	image := rootfs.Config{Entrypoint: []string{"init"}, Cmd: []string{"serve"}}
	for _, c := range []struct {
		image       rootfs.Config
		asked       bool
		start, want []string
	}{
		{image, false, nil, nil},
		{image, false, []string{"own"}, []string{"own"}},
		{image, true, nil, []string{"init", "serve"}},
		{image, true, []string{"own"}, []string{"init", "own"}},
		{rootfs.Config{Entrypoint: []string{""}, Cmd: []string{"serve"}}, true, nil, []string{"serve"}},
		{rootfs.Config{}, true, nil, nil},
	} {
		b := &build{}
		b.t.StartFromImage, b.t.Start = c.asked, c.start
		if w, err := b.workload(c.image); !slices.Equal(w.Start, c.want) || (err != nil) != (c.asked && c.want == nil) {
			t.Errorf("%+v: got %q, %v", c, w.Start, err)
		}
	}
}
