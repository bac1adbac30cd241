package rootfs

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/jail"
)

// A job is what hostd asks of a jail. It is sent in JSON, and the archive or the layers follow it.
type job struct {
	DiskBytes int64
	// One of these is set.
	Archive *archiveJob
	Layers  *layersJob
	Format  *image.Contents
}

type archiveJob struct{ Size int64 }

type layersJob struct {
	Config []byte
	Sizes  []int64
}

// A report is a line of JSON from a jail. All but the last tell of progress.
type report struct {
	Done, Total int64
	Outcome     *outcome
}

type outcome struct {
	unpacked
	Error    string
	HostFull bool
}

// unpacked describes an image's files. Contents.Root is a path in the jail.
type unpacked struct {
	Config   Config
	Contents image.Contents
}

// maxReport has room for the largest Config, with every byte escaped.
const maxReport = 16 * maxConfig

// run does a job in a jail, while feed writes its input.
func (t *Tree) run(ctx context.Context, j job, view jail.View, feed func(io.Writer) error) (unpacked, error) {
	j.DiskBytes, view.Root = t.options.DiskBytes, t.jailRoot()
	view.Writable[filesInJail] = t.files()
	request, err := json.Marshal(j)
	if err != nil {
		return unpacked{}, err
	}
	input, feeding, err := os.Pipe()
	if err != nil {
		return unpacked{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	reports, output := io.Pipe()
	go func() {
		err := task.Run(ctx, view, input, output)
		input.Close()
		output.CloseWithError(err)
	}()
	fed := make(chan struct{})
	go func() {
		defer close(fed)
		defer feeding.Close()
		_, err := feeding.Write(request)
		if err == nil {
			err = feed(feeding)
		}
		// A jail that has stopped reading gives its own reason.
		if err != nil && !errors.Is(err, syscall.EPIPE) {
			cancel(err)
		}
	}()

	result, err := readReports(reports, t.options.Progress)
	if err != nil {
		cancel(err)
	}
	_, _ = io.Copy(io.Discard, reports) // which ends once the jail has
	<-fed
	switch {
	case ctx.Err() != nil:
		return unpacked{}, context.Cause(ctx)
	case result.HostFull:
		return unpacked{}, t.hostFull(errors.New(result.Error))
	case result.Error != "":
		return unpacked{}, errors.New(result.Error)
	}
	return result.unpacked, nil
}

func (t *Tree) hostFull(err error) error {
	return fmt.Errorf("%w: the host needs room for the unpacked image in %s", err, t.options.Staging)
}

func readReports(reports io.Reader, progress func(done, total int64)) (outcome, error) {
	var last *outcome
	lines := bufio.NewScanner(reports)
	for lines.Buffer(nil, maxReport); lines.Scan() && lines.Err() == nil; {
		var r report
		if err := json.Unmarshal(lines.Bytes(), &r); err != nil {
			return outcome{}, fmt.Errorf("read a report from its jail: %w", err)
		}
		last = r.Outcome
		if last == nil && progress != nil {
			progress(r.Done, r.Total)
		}
	}
	switch {
	case lines.Err() != nil:
		return outcome{}, lines.Err()
	case last == nil:
		return outcome{}, errors.New("its jail ended with no result")
	}
	return *last, nil
}
