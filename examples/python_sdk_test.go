package examples

import (
	"os"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/python"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// expectGuidesOutput checks out against the guide's block of text.
func expectGuidesOutput(t *testing.T, guide, out string) {
	t.Helper()
	_, want, _ := strings.Cut(string(testhost.Must(os.ReadFile("../docs/guides/"+guide))(t)), "```text\n")
	want, _, _ = strings.Cut(want, "```")
	if want == "" || out != want {
		t.Errorf("it printed:\n%s\nand %s says:\n%s", out, guide, want)
	}
}

func TestBestOfNCarriesOnFromTheBestFork(t *testing.T) {
	h := testhost.StartWith(t, testhost.Builtin)
	program := python.Command(t, h, python.Interpreter(t), python.Wheel(t), "best-of-n/best_of_n.py", h.Builtin(t).Name)
	expectGuidesOutput(t, "best-of-n.md", python.Run(t, program))
	if left := testhost.Must(h.Client.Sessions.List(t.Context()))(t); len(left) > 0 {
		t.Errorf("it left %d sessions", len(left))
	}
}
