package api

import (
	"testing"
	"time"
)

func TestDurationTakesDaysAndRefusesWhatIsNotPositive(t *testing.T) {
	for text, want := range map[Duration]time.Duration{"": 0, "60m": time.Hour, "90d": 90 * 24 * time.Hour, "1d12h": 36 * time.Hour, "1.5s": 1500 * time.Millisecond} {
		if got, err := text.Parse(); got != want || err != nil {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
	for _, text := range []Duration{"5", "0s", "-1h", "1d-1h", "d", "1w", "1h1d", "999999d"} {
		if got, err := text.Parse(); err == nil {
			t.Errorf("%q was taken for %s", text, got)
		}
	}
}
