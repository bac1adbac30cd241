//go:build long

package hosts

import "testing"

func TestLongTwoHundredKills(t *testing.T) { crashTest(t, 200) }
