package e2b

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// BenchmarkCommand runs one command in one guest through an SDK and through Cairn's API by turns, and compares the medians.
func BenchmarkCommand(b *testing.B) {
	s := newSite(b)
	b.Run("Python", func(b *testing.B) { s.compare(b, s.python(b, "testdata/timed.py")) })
	b.Run("JavaScript", func(b *testing.B) { s.compare(b, s.node(b, "testdata/timed.mjs")) })
}

// compare needs a program that prints its sandbox's ID, and then times a command for each line that it reads.
func (s site) compare(b *testing.B, sdk *exec.Cmd) {
	in, out := testhost.Must(sdk.StdinPipe())(b), bufio.NewReader(testhost.Must(sdk.StdoutPipe())(b))
	sdk.Stderr = os.Stderr
	check(b, sdk.Start())
	var id string
	testhost.Must(fmt.Fscanln(out, &id))(b)
	own := testhost.Must(client.New(client.Config{Endpoint: s.Endpoint, Token: s.token}))(b)

	var theirs, ours []float64
	for b.Loop() {
		var seconds float64
		fmt.Fprintln(in)
		testhost.Must(fmt.Fscanln(out, &seconds))(b)
		started := time.Now()
		testhost.Must(own.Run(b.Context(), "ses_"+id, api.CommandCreate{Command: []string{"/bin/sh", "-l", "-c", "true"}}, client.Stdio{}))(b)
		theirs, ours = append(theirs, seconds), append(ours, time.Since(started).Seconds())
	}
	in.Close()
	check(b, sdk.Wait())
	median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*median(theirs), "sdk-ms")
	b.ReportMetric(1000*median(ours), "api-ms")
	b.ReportMetric(median(theirs)/median(ours), "ratio")
}
