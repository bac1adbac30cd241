package redact

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestANeedleIsFoundWhereAPlainSearchFindsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Few letters make near misses and overlaps, and many make long skips.
	text := func(length, letters int) []byte {
		data := make([]byte, length)
		for i := range data {
			data[i] = byte(random.IntN(letters))
		}
		return data
	}
	for range 20_000 {
		letters := []int{2, 3, 256}[random.IntN(3)]
		secret, data := text(minLength+random.IntN(40), letters), text(random.IntN(200), letters)
		for range random.IntN(3) {
			copy(data[random.IntN(len(data)+1):], secret)
		}
		if got, want := newNeedle(string(secret)).index(data), bytes.Index(data, secret); got != want {
			t.Fatalf("found %v at %d in %v, want %d", secret, got, data, want)
		}
	}
}
