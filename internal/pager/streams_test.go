package pager

import "testing"

func TestReadAheadFollowsEachStreamOnceAndIgnoresScatteredReads(t *testing.T) {
	const step, far = 4, 1 << 20
	var s streams
	covered := map[int64]int64{}
	for at := int64(0); at < 4*maxReadAhead; at += step {
		for _, start := range []int64{0, far} {
			_, from, to := s.observe(start+at, start+at+step)
			if to > from && (from < covered[start] || to-start-at > maxReadAhead+step) {
				t.Fatalf("at %d it reads from %d to %d, having reached %d", start+at, from, to, covered[start])
			}
			covered[start] = max(covered[start], to)
			if at >= minStream && covered[start] <= start+at+step {
				t.Fatalf("at %d nothing has been read ahead", start+at)
			}
		}
		if length, from, to := s.observe(2*far+100*at, 2*far+100*at+step); length+from+to != 0 {
			t.Fatal("a scattered read passed for a stream")
		}
	}
}
