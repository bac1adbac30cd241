//go:build long

package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongKeptDemoGivesALinkToItsSessionsAndTheWayToCleanUp(t *testing.T) {
	o := demoOptions()
	o.keep = true
	var output bytes.Buffer
	err := run(t.Context(), o, &output)
	printed := regexp.MustCompile(`(?s)Open the console: +(\S+).*Clean up: +([^\n]+)`).FindStringSubmatch(output.String())
	if err != nil || printed == nil {
		t.Fatalf("%v\n%s", err, &output)
	}
	defer func() {
		if out, err := exec.Command("sh", "-c", strings.ReplaceAll(printed[2], "sudo ", "")).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", printed[2], err, out)
		}
	}()
	browser := &http.Client{Jar: testhost.Must(cookiejar.New(nil))(t)}
	get := func(url string) string {
		resp, err := browser.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		return string(testhost.Must(io.ReadAll(resp.Body))(t))
	}
	get(printed[1])
	base, _, _ := strings.Cut(printed[1], "enter?")
	if page := get(base + "sessions"); strings.Count(page, `<tr id="ses_`) != 4 {
		t.Errorf("the console should list four sessions:\n%s", page)
	}
}
