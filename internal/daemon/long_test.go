//go:build long

package daemon_test

import "testing"

func TestLongTwoHundredKills(t *testing.T) { crashTest(t, 200) }
