//go:build long

package session_test

import "testing"

func TestLongFortyStorms(t *testing.T) { storms(t, 40) }
