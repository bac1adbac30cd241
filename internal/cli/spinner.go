package cli

import (
	"fmt"
	"sync"
	"time"
)

// spin shows, on a terminal only, that work of unknown length goes on. stop clears the line.
func (a *app) spin(what string) (stop func()) {
	const frames = `|/-\`
	bar := a.progressBar()
	if bar.width <= 0 {
		return func() {}
	}
	done, started := make(chan struct{}), time.Now()
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for frame, ticks := 0, time.Tick(redrawInterval); ; frame++ {
			bar.show(fmt.Sprintf("%c %s (%s)", frames[frame%len(frames)], what, time.Since(started).Truncate(time.Second)), 0, 0)
			select {
			case <-ticks:
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
		bar.clear()
	}
}
