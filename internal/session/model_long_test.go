//go:build long

package session_test

import "testing"

func TestLongTwoHundredStorms(t *testing.T) { storms(t, 200) }
