// Bench measures Cairn beside its baselines. `make bench` runs it.
//
//	bench run -vmm qemu|firecracker|none [-only NAME,...] [-samples N]
//	bench report -dir DIR
//
// Run prints a result for each row, as a line of JSON. It needs root, and the
// built programs in $CAIRN_TEST_BIN. Report merges DIR/results.jsonl, in which a
// later result replaces an earlier one, into results.json, results.md and chart.svg.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/tools/bench/report"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := dispatch(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func dispatch(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	vmm := flags.String("vmm", "qemu", "the `driver`, or none for the experiments that need none")
	only := flags.String("only", "", "the `experiments` to run, separated by commas (default all)")
	half := flags.Int("half", 0, "run only one `half` of them, 1 or 2")
	samples := flags.Int("samples", 0, "the `number` of samples (default: each experiment's own)")
	dir := flags.String("dir", ".", "the `directory` of the results")
	if len(args) > 0 {
		_ = flags.Parse(args[1:]) // it exits on an error
		switch args[0] {
		case "run":
			return run(ctx, *vmm, *only, *half, *samples)
		case "report":
			return writeReport(*dir)
		case commandEtcd:
			return serveEtcd(ctx, *dir)
		case commandBareFUSE:
			return serveBareFUSE(*dir)
		}
	}
	return errors.New("usage: bench run [-vmm DRIVER] [-only NAME,...] [-samples N] | bench report -dir DIR")
}

func writeReport(dir string) error {
	file, err := os.Open(filepath.Join(dir, "results.jsonl"))
	if err != nil {
		return err
	}
	defer file.Close()
	var results []report.Result
	for lines := json.NewDecoder(file); ; {
		var r report.Result
		if err := lines.Decode(&r); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		results = append(results, r)
	}
	if results, err = report.Merge(results); err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}
	merged, err := json.MarshalIndent(results, "", "  ")
	if err != nil {
		return err
	}
	table := report.Table(results)
	fmt.Printf("%s\nThe samples, the stages and a chart are in %s.\n", table, dir)
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "results.json"), append(merged, '\n'), 0o644),
		os.WriteFile(filepath.Join(dir, "results.md"), []byte(table+"\n"+report.Details(results)), 0o644),
		os.WriteFile(filepath.Join(dir, "chart.svg"), []byte(report.Chart(results)), 0o644))
}
