package console

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const maxTypeahead = 4 << 20

var errTypeahead = api.Errorf(api.CodeTooLarge, "over %d MiB of input was waiting for it: send that as a file", maxTypeahead>>20)

// A typeahead keeps what a shell has yet to read. A WebSocket's end is noticed
// only by reading it, so that must never wait for the guest.
type typeahead struct {
	ended   <-chan struct{}
	arrived chan struct{}
	mu      sync.Mutex
	waiting bytes.Buffer
}

func newTypeahead(shell context.Context) *typeahead {
	return &typeahead{ended: shell.Done(), arrived: make(chan struct{}, 1)}
}

// fill reads a page's messages, and returns why it stopped.
func (t *typeahead) fill(ctx context.Context, conn *websocket.Conn, resize func(api.TerminalSize)) error {
	for {
		kind, data, err := conn.Read(ctx)
		if err != nil {
			return err
		}
		var size api.TerminalSize
		if kind == websocket.MessageBinary {
			if err := t.add(data); err != nil {
				return err
			}
		} else if json.Unmarshal(data, &size) == nil {
			resize(size)
		}
	}
}

func (t *typeahead) add(data []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting.Len()+len(data) > maxTypeahead {
		return errTypeahead
	}
	t.waiting.Write(data)
	select {
	case t.arrived <- struct{}{}:
	default:
	}
	return nil
}

func (t *typeahead) Read(p []byte) (int, error) {
	for {
		t.mu.Lock()
		n, _ := t.waiting.Read(p) // it is only empty for now
		t.mu.Unlock()
		if n > 0 {
			return n, nil
		}
		select {
		case <-t.arrived:
		case <-t.ended:
			return 0, io.ErrClosedPipe
		}
	}
}
