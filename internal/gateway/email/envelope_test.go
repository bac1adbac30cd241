package email

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"
)

func TestAnAddressDoesNotKeepItsCommandInMemory(t *testing.T) {
	argument := "TO:" + strings.Repeat(" ", maxCommandBytes/2) + "<ann@example.org>"
	command := weak.Make(unsafe.StringData(argument))
	address, _, _ := parsePath("TO:", argument)
	runtime.GC()
	if command.Value() != nil {
		t.Error("the whole command is still in memory")
	}
	if address != "ann@example.org" {
		t.Errorf("got the address %q", address)
	}
}
