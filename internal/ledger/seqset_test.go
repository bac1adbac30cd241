package ledger

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestSeqSetAgreesWithAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var set seqSet
	model := map[uint64]bool{}
	for range 5000 {
		if n := 1 + rng.Uint64N(40); rng.IntN(3) > 0 {
			set.add(n)
			model[n] = true
		} else {
			set.remove(n)
			delete(model, n)
		}
		for n := range uint64(43) {
			if next := set.nextAbsent(n); set.has(n) != model[n] || model[next] {
				t.Fatalf("%v is wrong about %d", set, n)
			}
		}
	}
}

func TestUnionJoinsRunsThatTouch(t *testing.T) {
	a, b := seqSet{{1, 4}, {9, 20}, {30, 31}}, seqSet{{4, 6}, {10, 12}, {19, 22}}
	if got := a.union(b); !slices.Equal(got, seqSet{{1, 6}, {9, 22}, {30, 31}}) || a[0].to != 4 {
		t.Errorf("got %v, and left %v", got, a)
	}
}

func TestMarksStayCompact(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for limit, sees := range map[int]func() bool{128: func() bool { return true }, 24 << 10: func() bool { return rng.IntN(2) == 0 }} {
		f := &familyMarks{Family: api.NewID("fam"), Head: 100_000}
		for n := range f.Head {
			if sees() {
				f.Seen.add(n + 1)
			}
		}
		encoded, err := marks{f}.encode()
		if err != nil || len(encoded) > limit {
			t.Fatalf("%d runs take %d bytes, and should take at most %d (%v)", len(f.Seen), len(encoded), limit, err)
		}
		if decoded, err := decodeMarks(encoded); err != nil || !slices.Equal(decoded[0].Seen, f.Seen) {
			t.Fatalf("%d runs did not survive encoding (%v)", len(f.Seen), err)
		}
	}
}

func TestStoredMarksKeepTheirMeaning(t *testing.T) {
	m, err := decodeMarks([]byte(`{"format":1,"data":[{"family":"fam","head":9,"seen":"AAEDAgE="}]}`))
	if err != nil || !slices.Equal(m[0].Seen, seqSet{{1, 4}, {6, 7}}) {
		t.Errorf("got %v, %v", m, err)
	}
	if _, err := decodeMarks([]byte(`{"format":2,"data":[]}`)); !api.HasCode(err, api.CodeIncompatible) {
		t.Errorf("a newer format gave %v", err)
	}
}
