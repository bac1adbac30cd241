package python

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// BenchmarkCommand runs `true` through the Go client and both of the SDK's, in
// turns so that all meet the same load, and compares the medians.
func BenchmarkCommand(b *testing.B) {
	h := testhost.StartWith(b, testhost.Builtin)
	s := h.Session(b, api.SessionCreate{TemplateID: h.Builtin(b).ID})
	timer := Command(b, h, Interpreter(b), Wheel(b), "testdata/time_commands.py", s.ID)
	timer.Stderr = os.Stderr
	ask, answers := testhost.Must(timer.StdinPipe())(b), bufio.NewReader(testhost.Must(timer.StdoutPipe())(b))
	if err := timer.Start(); err != nil {
		b.Fatal(err)
	}
	measure := func(way string) (took time.Duration) {
		if way == "api" {
			began := time.Now()
			testhost.Must(h.Client.Run(b.Context(), s.ID, api.CommandCreate{Command: []string{"true"}}, client.Stdio{}))(b)
			return time.Since(began)
		}
		testhost.Must(fmt.Fprintln(ask, way))(b)
		testhost.Must(fmt.Fscanln(answers, &took))(b)
		return took
	}

	ways, samples := []string{"api", "sync", "async"}, map[string][]time.Duration{}
	for b.Loop() {
		for _, way := range ways {
			samples[way] = append(samples[way], measure(way))
		}
		ways = append(ways[1:], ways[0])
	}
	ask.Close()
	if err := timer.Wait(); err != nil {
		b.Fatal(err)
	}

	median := func(way string) float64 {
		slices.Sort(samples[way])
		return samples[way][len(samples[way])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median("api"), "api-ms")
	for _, way := range []string{"sync", "async"} {
		b.ReportMetric(median(way), way+"-ms")
		b.ReportMetric(median(way)/median("api"), way+"/api")
	}
}
