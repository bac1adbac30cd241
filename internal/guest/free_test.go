package guest

import (
	"reflect"
	"testing"
)

func TestFreeExtentsAreTakenOnlyInOrderAndUpToTheLimit(t *testing.T) {
	want := Free{Top: 1 << 32, Extents: []Extent{{0, 10}, {10, 20}, {1 << 40, 1 << 41}}}
	if got, err := parseFree(want.Message()[1:]); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v (%v), want %v", got, err, want)
	}
	var many []Extent
	for i := range int64(MaxExtents + 1) {
		many = append(many, Extent{i, i + 1})
	}
	for i, bad := range [][]Extent{{{0, 10}, {9, 20}}, {{5, 5}}, {{-2, -1}}, {{0, -1}}, many} {
		if _, err := parseFree(Free{Extents: bad}.Message()[1:]); err == nil {
			t.Errorf("bad answer %d was taken", i)
		}
	}
	if _, err := parseFree(nil); err == nil {
		t.Error("an empty answer was taken")
	}
}
