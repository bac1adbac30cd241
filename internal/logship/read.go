package logship

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	pageSize = 200
	// pageBytes is how much is read at a time. It is far more than a line.
	pageBytes = 128 << 10
	// cursorFormat has a piece's first epoch, a position in it, and its host.
	cursorFormat = "%d.%d.%s"
)

// An offset in a console is an epoch above the low 32 bits of a position, which is exact in
// any JSON parser. Late lines thus move no other host's. The first execution's count from 0.
func offsetOf(epoch, position int64) int64 { return (epoch-1)<<32 | int64(uint32(position)) }

// seek returns the pieces from the one that an offset is in, and the offset's position on that host.
func seek(pieces []piece, epoch, offset int64) (rest []piece, position int64) {
	for i, p := range slices.Backward(pieces) {
		if p.Epoch <= epoch && uint32(offset) != 0 {
			// Of the positions with those low bits, it is the one nearest to the end.
			return pieces[i:], p.to + int64(int32(uint32(offset)-uint32(p.to)))
		}
	}
	return pieces, 0
}

// ReadConsole returns a session's console from offset on. What the guest printed is
// on standard output. Lines on standard error say where some of that is missing.
func (s *Shipper) ReadConsole(ctx context.Context, sessionID string, offset int64) (api.Output, error) {
	output, epoch := api.Output{NextOffset: offset}, offset>>32+1
	pieces, err := s.pieces(ctx, sessionID, console, epoch, endWait)
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	say := func(format string, args ...any) {
		output.Chunks = append(output.Chunks, api.Chunk{Stream: api.Stderr, Data: fmt.Appendf(nil, "cairn: "+format+"\n", args...)})
	}
	pieces, position := seek(pieces, epoch, offset)
	for i, p := range pieces {
		// Until the session moves, a count of the bytes so far is a good offset, as it was in release 0.1.0.
		if i > 0 && (p.hostID != pieces[i-1].hostID || !pieces[i-1].cutAt.IsZero()) {
			position = 0
		}
		at := max(p.from, position)
		if dropped := p.kept - at; dropped > 0 && len(output.Chunks) == 0 {
			output.Dropped += dropped
		} else if dropped > 0 {
			say("%d bytes from host %s were dropped here", dropped, p.hostID)
		}
		at = max(at, p.kept)
		data, err := p.bytes(ctx, at, p.to)
		switch {
		case err != nil && p.hostID == s.HostID && errors.Is(err, io.ErrUnexpectedEOF):
			output.NextOffset = offsetOf(p.LastEpoch, at)
			return output, nil // its execution has just ended, and its console is about to be saved
		case err != nil:
			say("%d bytes from host %s are missing here, as they cannot be read", p.to-at, p.hostID)
		case len(data) > 0:
			output.Chunks = append(output.Chunks, api.Chunk{Stream: api.Stdout, Data: data})
		}
		output.NextOffset = offsetOf(p.LastEpoch, max(at, p.to))
		if !p.cutAt.IsZero() {
			say("lines may be lost here: host %s was lost, or could not ship them, while it ran execution %s", p.hostID, p.ExecutionID)
			output.NextOffset = offsetOf(p.LastEpoch+1, 0)
		}
	}
	return output, err
}

// ReadEgress returns a page of a session's egress log, oldest first.
func (s *Shipper) ReadEgress(ctx context.Context, sessionID, cursor string) (api.Page[api.EgressEntry], error) {
	page := api.Page[api.EgressEntry]{Items: []api.EgressEntry{}}
	var epoch, position int64
	var hostID string
	if _, err := fmt.Sscanf(cursor, cursorFormat, &epoch, &position, &hostID); cursor != "" && err != nil {
		return s.OwnEgress(sessionID, cursor)
	}
	wait := endWait
	if cursor != "" {
		wait = 0 // the first page has waited
	}
	pieces, err := s.pieces(ctx, sessionID, egress, epoch, wait)
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	lost := func(p piece, when time.Time) {
		if n := len(page.Items); n == 0 || page.Items[n-1].Verdict != api.VerdictLogLost {
			page.Items = append(page.Items, api.EgressEntry{Time: when, ExecutionID: p.ExecutionID, Verdict: api.VerdictLogLost})
		}
	}
	// Stretches that have been joined may span another host's, so an epoch alone does not name a piece.
	first := slices.IndexFunc(pieces, func(p piece) bool { return p.hostID == hostID || p.Epoch > epoch })
	if first < 0 {
		return page, err
	}
	for _, p := range pieces[first:] {
		at := p.from
		if p.hostID == hostID && p.Epoch <= epoch {
			at = max(at, position)
		}
		// That a log's oldest entries go is no news.
		if at < p.kept && (cursor != "" || len(page.Items) > 0) {
			lost(p, p.Began)
		}
		at, err := p.fill(ctx, &page, max(at, p.kept))
		if err != nil {
			lost(p, p.Began)
		} else if at < p.to {
			page.NextCursor = fmt.Sprintf(cursorFormat, p.Epoch, at, p.hostID)
			break
		}
		if !p.cutAt.IsZero() {
			lost(p, p.cutAt)
		}
	}
	return page, err
}

// fill adds entries from a position on until the page is full, and returns where it got to.
func (p piece) fill(ctx context.Context, page *api.Page[api.EgressEntry], at int64) (int64, error) {
	for at < p.to {
		data, err := p.bytes(ctx, at, min(at+pageBytes, p.to))
		if err != nil {
			return at, err
		}
		if whole := bytes.LastIndexByte(data, '\n') + 1; whole > 0 {
			data = data[:whole]
		}
		for line := range bytes.Lines(data) {
			if len(page.Items) >= pageSize {
				return at, nil
			}
			at += int64(len(line))
			// Padding is passed over, as is a line that a crash cut short.
			if entry := (api.EgressEntry{}); len(line) > 1 && json.Unmarshal(line, &entry) == nil {
				page.Items = append(page.Items, entry)
			}
		}
	}
	return at, nil
}
