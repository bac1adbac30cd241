package agent

import (
	"context"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	// outputLimit and chunkLimit bound what is kept for each command.
	outputLimit = 2 * api.MaxInputBytes
	chunkLimit  = 4096
	// readerPatience is how long a command waits for a reader that has gone quiet.
	readerPatience = 5 * time.Minute
	// retryPatience is how long a reader has to ask again for an answer that was lost.
	retryPatience = time.Minute
)

// output holds what a command has written. While it has a reader, a full
// buffer stops the writer. Without one, the oldest bytes are dropped.
type output struct {
	detached bool

	mu         sync.Mutex
	changed    chan struct{} // closed and replaced at each change
	chunks     []guest.Chunk
	start, end int64 // the offsets that chunks spans
	acked      int64
	lastRead   time.Time
	exitCode   *int
	timedOut   bool
	endedAt    time.Time
	delivered  bool // the exit code has been read
}

func newOutput(detached bool) *output {
	return &output{detached: detached, changed: make(chan struct{}), lastRead: time.Now()}
}

func (o *output) notify() {
	close(o.changed)
	o.changed = make(chan struct{})
}

// wait releases the lock until something changes or ctx ends.
func (o *output) wait(ctx context.Context) {
	changed := o.changed
	o.mu.Unlock()
	defer o.mu.Lock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (o *output) write(stream api.Stream, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.end-o.start+int64(len(data)) > outputLimit || len(o.chunks) >= chunkLimit {
		oldest := int64(len(o.chunks[0].Data))
		if giveUp := o.lastRead.Add(readerPatience); !o.detached && o.start+oldest > o.acked && time.Now().Before(giveUp) {
			ctx, cancel := context.WithDeadline(context.Background(), giveUp)
			o.wait(ctx)
			cancel()
			continue
		}
		o.dropChunk()
	}
	if last := len(o.chunks) - 1; last >= 0 && o.chunks[last].Stream == stream && len(o.chunks[last].Data) < 4096 {
		o.chunks[last].Data = append(o.chunks[last].Data, data...)
	} else {
		o.chunks = append(o.chunks, guest.Chunk{Stream: stream, Data: append([]byte(nil), data...)})
	}
	o.end += int64(len(data))
	o.notify()
}

func (o *output) dropChunk() {
	o.start += int64(len(o.chunks[0].Data))
	o.chunks[0] = guest.Chunk{}
	o.chunks = o.chunks[1:]
}

func (o *output) finish(code int, timedOut bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.exitCode, o.timedOut, o.endedAt = &code, timedOut, time.Now()
	o.notify()
}

func (o *output) describe(c guest.Command) guest.Command {
	o.mu.Lock()
	defer o.mu.Unlock()
	c.OutputBytes, c.ExitCode, c.TimedOut = o.end, o.exitCode, o.timedOut
	return c
}

// remains is what an ended command still holds.
type remains struct {
	endedAt time.Time // zero while it runs
	bytes   int64
	// awaited is true while a reader may yet come for the result.
	awaited bool
}

func (o *output) remains() remains {
	o.mu.Lock()
	defer o.mu.Unlock()
	patience := readerPatience
	if o.delivered || o.detached {
		patience = retryPatience
	}
	return remains{endedAt: o.endedAt, bytes: o.end - o.start, awaited: time.Since(o.lastRead) < patience}
}

func (o *output) code() *int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.exitCode
}

// forgetReader lets the command run on in a copy of the guest that its reader
// knows nothing of.
func (o *output) forgetReader() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastRead = time.Time{}
	o.notify()
}

// read returns the output from offset on. It waits for some until ctx ends.
func (o *output) read(ctx context.Context, offset int64) (guest.Output, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset < 0 || offset > o.end {
		return guest.Output{}, api.Errorf(api.CodeInvalid, "offset %d is not within the %d bytes that the command has written: was the session rolled back?", offset, o.end)
	}
	o.acked, o.lastRead = max(o.acked, offset), time.Now()
	o.notify()
	for offset == o.end && o.exitCode == nil && ctx.Err() == nil {
		o.wait(ctx)
	}
	from := max(offset, o.start)
	result := guest.Output{Dropped: from - offset, NextOffset: from}
	at := o.start
	for _, chunk := range o.chunks {
		skip := max(0, from-at)
		at += int64(len(chunk.Data))
		if at > from && result.NextOffset-from < api.MaxInputBytes {
			result.Chunks = append(result.Chunks, guest.Chunk{Stream: chunk.Stream, Data: chunk.Data[skip:]})
			result.NextOffset = at
		}
	}
	if result.NextOffset == o.end && o.exitCode != nil {
		result.ExitCode, result.TimedOut, o.delivered = o.exitCode, o.timedOut, true
		for !o.detached && len(o.chunks) > 0 && o.start+int64(len(o.chunks[0].Data)) <= o.acked {
			o.dropChunk()
		}
	}
	return result, nil
}
