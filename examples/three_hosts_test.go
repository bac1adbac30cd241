package examples

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	return string(testhost.Must(os.ReadFile(path))(t))
}

// captures returns what the pattern's first group matches, sorted and once each.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestEachAlertHasARunbookSectionAndARuleTest(t *testing.T) {
	alerts := captures(t, `- alert: (\w+)`, readText(t, "three-hosts/prometheus/alerts.yml"))
	for path, pattern := range map[string]string{"RUNBOOK.md": `(?m)^### (Cairn\w+)`, "prometheus/alerts_test.yml": `alertname="(\w+)"`} {
		if got := captures(t, pattern, readText(t, "three-hosts/"+path)); !slices.Equal(got, alerts) {
			t.Errorf("%s has %v, and the alerts are %v", path, got, alerts)
		}
	}
}

func TestTheRunbooksCommandsAndFlagsExist(t *testing.T) {
	text := readText(t, "three-hosts/RUNBOOK.md") + readText(t, "three-hosts/README.md")
	for _, line := range captures(t, "(?m)(?:^ *|`|[;&:] |root@\\S+ )((?:cairn|hostd) [a-z][^`#|&)'\n]*)", text) {
		line, _, _ = strings.Cut(line, " -- ")
		words := strings.Fields(line)
		// --help comes first, so that nothing runs whatever the line ends with. Every flag is still parsed.
		path := slices.IndexFunc(append(slices.Clone(words), "-"), func(word string) bool { return word[0] == '-' })
		args := slices.Concat(words[1:path], []string{"--help"}, words[path:])
		if args[len(args)-1] == "--reason" {
			args = append(args, "quoted")
		}
		cmd := exec.CommandContext(t.Context(), testhost.Bin(words[0]), args...)
		cmd.Env = []string{"CAIRN_ENDPOINT=unix://" + t.TempDir() + "/none"}
		out, err := cmd.CombinedOutput()
		// An unknown command gets the help of the group above it.
		if err != nil || strings.Contains(string(out), "Available Commands:") {
			t.Errorf("%s: %v\n%s", line, err, out)
		}
	}
}

func TestTheExamplesVariablesAreHostdsFlags(t *testing.T) {
	help := testhost.Must(exec.CommandContext(t.Context(), testhost.Bin("hostd"), "serve", "--help").Output())(t)
	for _, name := range captures(t, `CAIRN_(\w+)`, readText(t, "three-hosts/configure")+readText(t, "three-hosts/RUNBOOK.md")) {
		if flag := "--" + strings.ToLower(strings.ReplaceAll(name, "_", "-")); !strings.Contains(string(help), flag+" ") {
			t.Errorf("hostd serve has no %s, so it would ignore CAIRN_%s", flag, name)
		}
	}
}
