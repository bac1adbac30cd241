package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

// measureProposals lists and promotes samples proposals, and ten times as many.
func measureProposals(l *lab, samples int) []report.Result {
	w := newGateway(l.step, newEchoServer())
	w.Allow(api.EgressRule{Host: serviceHost})
	write := func(g *gatewaytest.Guest, want int) float64 {
		return timed(func() {
			body := strings.NewReader(fmt.Sprintf(`{"invoice":"A-%d","amount":100}`, l.seed()))
			resp, err := g.Client.Do(must(http.NewRequestWithContext(l.ctx, http.MethodPost, "http://"+serviceHost+"/charges", body)))
			check(err)
			defer resp.Body.Close()
			if text := must(io.ReadAll(resp.Body)); resp.StatusCode != want {
				panic(fmt.Errorf("a write was answered %s: %s", resp.Status, text))
			}
		})
	}
	staged := report.Result{Row: "staged", Unit: "ms"}
	few, many, direct := w.NewStaged(), w.NewStaged(), w.NewSession()
	byTurns(samples,
		func() { staged.Baseline = append(staged.Baseline, write(direct, http.StatusOK)) },
		func() { staged.Measured = append(staged.Measured, write(few, http.StatusAccepted)) })
	for range 10 * samples {
		write(many, http.StatusAccepted)
	}

	// each returns the microseconds that do takes for each of count proposals.
	each := func(count int, do func() []api.Proposal) float64 {
		return 1000 / float64(count) * timed(func() {
			if got := len(do()); got != count {
				panic(fmt.Errorf("got %d proposals of %d", got, count))
			}
		})
	}
	list := report.Result{Row: "proposals-list", Unit: "µs"}
	byTurns(7,
		func() { list.Baseline = append(list.Baseline, each(samples, few.Proposals)) },
		func() { list.Measured = append(list.Measured, each(10*samples, many.Proposals)) })
	promote := func(g *gatewaytest.Guest, count int) report.Series {
		return report.Series{each(count, func() []api.Proposal { return must(g.Promote(w.Host)).Proposals })}
	}
	return []report.Result{staged, list, {Row: "proposals-promote", Unit: "µs", Baseline: promote(few, samples), Measured: promote(many, 10*samples)}}
}
