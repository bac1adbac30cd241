package dockerfile

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
)

var remoteSource = regexp.MustCompile(`^(https?|git|ssh)://|^git@`)

// copy follows a COPY, or an ADD if isAdd.
func (w *stageWriter) copy(c *instructions.CopyCommand, isAdd bool) (_ *Copy, err error) {
	step := &Copy{}
	if c.From != "" {
		if len(c.SourceContents) > 0 {
			return nil, errors.New("a heredoc cannot be copied with --from: give it a COPY of its own")
		}
		if step.From, err = w.source(c.From, w.number); err != nil {
			return nil, err
		}
	}
	// The first look is for a URL with a variable in it, which no image can mend.
	if err := refuseRemote(c.SourcePaths); err != nil {
		return nil, err
	}
	if err := errors.Join(c.Expand(w.expander(w.variables)), c.ExpandRaw(w.heredocExpander(w.variables)), refuseRemote(c.SourcePaths)); err != nil {
		return nil, err
	}
	for _, source := range c.SourcePaths {
		if _, err := path.Match(source, ""); err != nil {
			return nil, fmt.Errorf("%.200q: %w", source, err)
		}
		step.Sources = append(step.Sources, path.Join("/", source))
	}
	for _, heredoc := range c.SourceContents {
		step.Inline = append(step.Inline, bundle.File{Name: heredoc.Path, Content: heredoc.Data})
	}
	step.To = bundle.Destination{
		Path: w.absolute(c.DestPath), IsDir: strings.HasSuffix(c.DestPath, "/") || path.Base(c.DestPath) == ".",
		Owner: c.Chown, Unpack: isAdd,
	}
	if c.Chmod != "" {
		mode, err := strconv.ParseUint(c.Chmod, 8, 12)
		if err != nil {
			return nil, fmt.Errorf("--chmod=%.100s is not supported: give an octal mode such as 755", c.Chmod)
		}
		step.To.Mode = new(int64(mode))
	}
	return step, nil
}

func refuseRemote(sources []string) error {
	if slices.ContainsFunc(sources, remoteSource.MatchString) {
		return errors.New("a URL is not supported as a source: fetch it in a RUN, under the build policy")
	}
	return nil
}
