package guest

import (
	"context"
	"net"
	"testing"
	"time"
)

func TestOnlyAnAgentThatCanSetItsClockIsToldTheTime(t *testing.T) {
	for able, want := range map[string]int{string(OwnAbilities()): 1, "vitals": 0} {
		told := make(chan time.Time, 1)
		client := NewClient(func(context.Context, uint16) (net.Conn, error) {
			ours, theirs := net.Pipe()
			go func() {
				call, _ := ReadMessage(theirs)
				if at, err := ParseClock(call); err == nil {
					told <- at
				}
				_ = Message{nil, []byte(able)}.Send(theirs)
			}()
			return ours, nil
		})
		before := time.Now()
		if err := client.SetClock(t.Context()); err != nil || len(told) != want {
			t.Fatalf("an agent that can do %q was told the time %d times: %v", able, len(told), err)
		}
		close(told)
		for at := range told {
			if at.Before(before) || at.After(time.Now()) {
				t.Errorf("at %v it was told %v", before, at)
			}
		}
	}
}
