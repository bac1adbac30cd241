package qemu

import (
	"sync"
	"time"
)

// tscKHz measures the rate of the host's time-stamp counter, which the kernel
// does not publish.
var tscKHz = sync.OnceValue(func() uint64 {
	startTime, startTicks := sampleTSC()
	time.Sleep(100 * time.Millisecond)
	endTime, endTicks := sampleTSC()
	return uint64(float64(endTicks-startTicks) / endTime.Sub(startTime).Seconds() / 1000)
})

// sampleTSC reads both clocks many times, and keeps the least disturbed pair.
func sampleTSC() (at time.Time, ticks uint64) {
	narrowest := ^uint64(0)
	for range 100 {
		before, now, after := rdtsc(), time.Now(), rdtsc()
		if width := after - before; width < narrowest {
			narrowest, at, ticks = width, now, before+width/2
		}
	}
	return at, ticks
}

func rdtsc() uint64
