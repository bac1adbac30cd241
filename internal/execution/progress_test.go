package execution

import (
	"testing"
	"time"
)

func TestAnyWorkSinceACaptureCountsButItsOwnFreezeDoesNot(t *testing.T) {
	at := time.Now()
	later, before := at.Add(time.Minute), Progress{At: at, CPU: time.Second}
	thawed, busy := Progress{At: later, CPU: before.CPU + freezeCost}, Progress{At: later, CPU: before.CPU + 2*freezeCost}
	for name, c := range map[string]struct {
		after, now Progress
		want       bool
	}{
		"only the freeze":         {thawed, thawed, false},
		"a moment's work":         {thawed, Progress{At: later, CPU: thawed.CPU + time.Microsecond}, true},
		"work during the capture": {busy, busy, true},
		"a file call or traffic":  {thawed, Progress{At: later, CPU: thawed.CPU, Used: at.Add(time.Millisecond)}, true},
		"a guest that is silent":  {thawed, Progress{}, true},
	} {
		if got := c.now.Since(before.Through(c.after)); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
