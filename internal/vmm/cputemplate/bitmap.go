package cputemplate

import (
	"fmt"
	"strings"
)

// A bitmap gives the bits of mask a value, and leaves the rest.
type bitmap struct{ mask, value uint64 }

func (b bitmap) apply(register uint64) uint64 { return register&^b.mask | b.value }

// parseBitmap takes the digits that are missing on the left for x.
func parseBitmap(text string, width int) (b bitmap, _ error) {
	digits := strings.ReplaceAll(strings.TrimPrefix(text, "0b"), "_", "")
	if text == "" || len(digits) > width || strings.Trim(digits, "01x") != "" {
		return b, fmt.Errorf("the bitmap %.80q is not up to %d of 0, 1 and x", text, width)
	}
	for _, digit := range digits {
		b.mask, b.value = b.mask<<1, b.value<<1
		if digit != 'x' {
			b.mask, b.value = b.mask|1, b.value|uint64(digit-'0')
		}
	}
	return b, nil
}

func (b bitmap) text(width int) string {
	digits := fmt.Appendf(nil, "%0*b", width, b.value)
	for bit := range width {
		if b.mask>>bit&1 == 0 {
			digits[width-1-bit] = 'x'
		}
	}
	return "0b" + string(digits)
}
