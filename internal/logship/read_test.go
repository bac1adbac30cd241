package logship

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestACountOfBytesIsAnOffsetUntilTheSessionMoves(t *testing.T) {
	w := newWorld(t)
	a := w.host("a")
	a.log("released")
	count := int64(len("released "))
	for _, word := range []string{"a1", "a2", "a3"} {
		a.run(word)
		if got, _ := a.console(count); got != word+" " {
			t.Fatalf("from %d there is %q, want %s", count, got, word)
		}
		count += int64(len(word + " "))
	}
}

func TestTheReleasesLinesStayFirstAndAreFollowedOnce(t *testing.T) {
	w := newWorld(t)
	a, b := w.host("a"), w.host("b")
	a.log("released")
	b.run("b1")
	a.run("a1")
	b.shows("released b1 a1")
	_, offset := b.console(0)
	if got, _ := b.console(offset); got != "" {
		t.Errorf("a follower got %q again", got)
	}
}

func TestTheReleasesCursorGoesOn(t *testing.T) {
	a := newWorld(t).host("a")
	for i := range pageSize + 1 {
		a.log(fmt.Sprint(i))
	}
	cursor := must(a.OwnEgress(a.id, "")).NextCursor
	a.begin()
	if rest := must(a.ReadEgress(t.Context(), a.id, cursor)).Items; len(rest) != 1 || rest[0].Host != fmt.Sprint(pageSize) {
		t.Errorf("after %q come %+v, want the last entry", cursor, rest)
	}
	if _, err := a.ReadEgress(t.Context(), a.id, "junk"); !api.HasCode(err, api.CodeInvalid) {
		t.Errorf("a made-up cursor gave %v", err)
	}
}

func TestPagesMissNothingOfASessionThatMovesOften(t *testing.T) {
	w := newWorld(t)
	hosts := []*host{w.host("a"), w.host("b")}
	var want []string
	// Each host joins its first three stretches, which then fill more than a page.
	for run := range 2 * (maxStretches + 2) {
		h := hosts[run%2]
		h.begin()
		for range pageSize/3 + 1 {
			want = append(want, fmt.Sprintf("%04d", len(want)))
			h.log(want[len(want)-1])
		}
		h.End(h.id)
	}
	hosts[0].shipAll()
	if got := slices.Sorted(slices.Values(hosts[1].egress())); !slices.Equal(got, want) {
		t.Errorf("got %d entries, want each of %d once", len(got), len(want))
	}
}

func TestAReaderWaitsForAHostsLastLinesButNotTwiceInVain(t *testing.T) {
	w := newWorld(t)
	a, b := w.host("a"), w.host("b")
	a.begin()
	a.log("a1")
	a.shipAll()
	a.log("last")
	b.IsUp = func(context.Context, string) bool {
		a.End(a.id)
		a.shipAll()
		return true
	}
	b.shows("a1 last")

	a.begin()
	a.shipAll()
	b.IsUp = func(context.Context, string) bool { return true }
	must(b.othersShipments(t.Context(), b.id, 0, time.Nanosecond))
	b.IsUp = func(context.Context, string) bool {
		t.Error("it would wait again")
		return false
	}
	b.shows("a1 last ?")
}
