package failpoint_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

func TestTheProcessDiesAtAnArmedPoint(t *testing.T) {
	if os.Getenv(failpoint.Env) != "" {
		for _, name := range []string{"a", "b", "c", "b", "d"} {
			failpoint.Hit(t.Context(), name)
			fmt.Print(name)
		}
		return
	}
	for armed, want := range map[string]string{"c": "ab", "d, b=2": "abc"} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), failpoint.Env+"="+armed)
		if out, err := child.Output(); string(out) != want || fmt.Sprint(err) != "signal: killed" {
			t.Errorf("%s: got %q and %v, want %q and a kill", armed, out, err, want)
		}
	}
}
