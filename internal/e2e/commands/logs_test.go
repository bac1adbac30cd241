package commands

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLogsArePrintableAndTheConsoleOutlivesACrash(t *testing.T) {
	c := newTerminal(t)
	s := c.workload("logged", api.Limits{})
	c.expect(0, "logs logged", "green\té\n", `\x1b]0;title\a`, "complaint\n")

	workload, console := c.start("logs", "logged", "--follow"), c.start("logs", "logged", "--console", "-f")
	workload.await(`complaint`)
	c.Sh(t, s, `echo later > /proc/$(pidof workload)/fd/1; printf 'first\033[2J\n' > /dev/console`)
	workload.await(`later`)
	console.await(`first\\x1b\[2J\n`)
	workload.signal(os.Interrupt)
	workload.expectExit(0)

	c.expect(0, "session suspend logged")
	c.expect(0, "session resume logged")
	c.run("", "exec", "logged", "--", "sh", "-c", "echo c > /proc/sysrq-trigger")
	testhost.Eventually(t, "it has crashed", func() bool { return asJSON[api.Session](c, "session show logged").State == api.SessionCrashed })
	console.await(`Kernel panic`)
	for _, text := range []string{c.expect(0, "logs logged --console", "Kernel panic"), console.output()} {
		if strings.Count(text, "first") != 1 || strings.ContainsAny(text, "\x1b\r") {
			t.Errorf("got %q", text)
		}
	}
	c.expect(0, "session delete --purge logged")
	if left, _ := filepath.Glob(filepath.Join(c.DataDir, "consoles", s.ID+"*")); len(left) > 0 {
		t.Errorf("%s outlived its session", left)
	}
}

func TestLimitsLineageAndCompletion(t *testing.T) {
	c := newTerminal(t)
	template := c.Builtin(t).Name
	limits := api.Limits{IdleTimeout: "1h", TTL: "2d", OnDestroy: api.OnDestroyPurge}
	const flags = " --idle-timeout 1h --ttl 2d --on-destroy purge"
	trunk := asJSON[api.Session](c, "session create trunk --template "+template+flags)
	c.expect(0, "checkpoint create trunk --name knot")
	twig := asJSON[api.Session](c, "fork knot --name twig"+flags)
	defer c.expect(0, "session delete trunk twig")
	if trunk.Limits != limits || twig.Limits != limits {
		t.Errorf("got %+v and %+v", trunk.Limits, twig.Limits)
	}
	if got := asJSON[api.Session](c, "session update twig --ttl=").Limits; got != (api.Limits{IdleTimeout: "1h", OnDestroy: api.OnDestroyPurge}) {
		t.Errorf("got %+v", got)
	}
	if restore := asJSON[api.Restore](c, "restore trunk knot --discard"); restore.SafetyCheckpointID != "" {
		t.Errorf("kept %s", restore.SafetyCheckpointID)
	}

	if tree := c.expect(0, "tree"); !regexp.MustCompile(`└─ trunk +session +running.*\n   └─ knot +checkpoint .* MiB stored.*\n      └─ twig +fork`).MatchString(tree) {
		t.Errorf("got\n%s", tree)
	}
	for line, want := range map[string]string{
		"exec tw": "twig\n:4", "restore trunk kn": "knot\n:4", "session delete twig tru": "trunk\n:4",
		"session create x --template pla": template + "\n:4", "cp a twi": "twig:\n:2",
		"fork kno": "knot\n:4", "fork --from-session tru": "trunk\n:4",
	} {
		if got := c.expect(0, "__complete "+line); got != want+"\n" {
			t.Errorf("%q completes to %q", line, got)
		}
	}
	verify := c.startInTerminal("checkpoint", "verify", "knot")
	verify.expectExit(0)
	verify.await(`Verifying checkpoint knot.*\r +\rCheckpoint knot is ok`)
}

func TestSettingsSavedOnWindowsWork(t *testing.T) {
	c := newTerminal(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "hostd"})
	proxy.Transport = c.overSocket().Transport
	front := httptest.NewTLSServer(proxy)
	defer front.Close()
	asSaved := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	ca := filepath.Join(t.TempDir(), "my çà.pem")
	check(t, os.WriteFile(ca, []byte(asSaved(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))), 0o600))
	token := testhost.Must(c.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleReadOnly}))(t)

	// Only a token that hostd recognised gets this refusal.
	cmd := c.command("checkpoint", "delete", "anything")
	cmd.Env = append(cmd.Env, "CAIRN_ENDPOINT="+front.URL+"/", "CAIRN_CA_CERT="+ca, "CAIRN_TOKEN="+asSaved(token.Secret+"\n"))
	if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), string(api.RoleReadOnly)) {
		t.Errorf("got %q", out)
	}
}
