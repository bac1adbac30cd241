package redact_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

func TestASecretIsRemovedWhereverTheStreamIsSplit(t *testing.T) {
	const text, want = `sk/sk/a&b=1 "sk\/a&b=1" ?sk%2Fa%26b%3D1 sk/a\u0026b=1 sk/a`, `sk/******** "*********" ?************** ************* sk/a`
	for i := range len(text) {
		split := io.MultiReader(strings.NewReader(text[:i]), iotest.HalfReader(strings.NewReader(text[i:])))
		if got, err := io.ReadAll(iotest.OneByteReader(redact.New("sk/a&b=1").Reader(split))); string(got) != want || err != nil {
			t.Fatalf("split at %d: got %q, %v", i, got, err)
		}
	}
}
