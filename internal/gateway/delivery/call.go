package delivery

import (
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Call is a write that its guest can give up on. It holds no body, so it is cheap to keep.
type Call struct {
	mu      sync.Mutex
	leave   func()
	receipt *ledger.Receipt
}

// Cancel loses the answer, even one that was already seen.
func (c *Call) Cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave()
	if c.receipt != nil {
		c.receipt.Lost()
	}
}
