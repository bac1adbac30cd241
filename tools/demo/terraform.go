package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// terraform runs on a copy of the example, so that the checkout stays clean.
type terraform struct {
	dir string
	env []string
}

func newTerraform(o options, dir, endpoint, payments, mail string) (*terraform, error) {
	mirror, config := filepath.Join(dir, "mirror"), filepath.Join(dir, "terraform.rc")
	t := &terraform{dir: filepath.Join(dir, "example"), env: []string{
		"TF_CLI_CONFIG_FILE=" + config, "TF_IN_AUTOMATION=1", "TF_INPUT=0", "CHECKPOINT_DISABLE=1",
		"TF_VAR_payments_address=" + payments, "TF_VAR_mail_address=" + mail, "CAIRN_ENDPOINT=" + endpoint,
	}}
	// A mirror needs some version, and the example accepts any.
	plugins := filepath.Join(mirror, "registry.terraform.io/cairn-runtime/cairn/0.0.1", runtime.GOOS+"_"+runtime.GOARCH)
	const provider = "terraform-provider-cairn"
	if _, err := os.Stat(filepath.Join(o.bin, provider)); err != nil {
		return nil, fmt.Errorf("%w: run `make build`", err)
	}
	return t, errors.Join(
		copyExample(o.example, t.dir),
		os.MkdirAll(plugins, 0o755),
		os.Symlink(filepath.Join(o.bin, provider), filepath.Join(plugins, provider)),
		os.WriteFile(config, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror), 0o600),
	)
}

// copyExample leaves out the state, lock file and variables of a run by hand.
func copyExample(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		if extension := filepath.Ext(entry.Name()); extension != ".tf" && extension != ".sh" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err == nil {
			err = os.WriteFile(filepath.Join(to, entry.Name()), text, 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// run returns standard output, and passes each line of it to progress, if set.
func (t *terraform) run(ctx context.Context, progress func(line string), verb string, args ...string) ([]byte, error) {
	cmd := command(ctx, "terraform", append([]string{verb, "-no-color"}, args...)...)
	cmd.Dir, cmd.Env = t.dir, append(cmd.Env, t.env...)
	var stdout, stderr bytes.Buffer
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("%w: run `make setup`", err)
	}
	lines := bufio.NewReader(io.TeeReader(pipe, &stdout))
	for err == nil {
		var line string
		line, err = lines.ReadString('\n')
		if progress != nil {
			progress(strings.TrimSpace(line))
		}
	}
	if err := cmd.Wait(); err != nil {
		return stdout.Bytes(), fmt.Errorf("terraform %s: %w\n%s", verb, err, &stderr)
	}
	return stdout.Bytes(), nil
}

// change applies or destroys, and reports each resource as it is done.
func (t *terraform) change(ctx context.Context, r *report, verb string) error {
	r.step("terraform %s", verb)
	_, err := t.run(ctx, func(line string) {
		if strings.Contains(line, " complete after ") || strings.Contains(line, " complete! ") {
			line, _, _ = strings.Cut(line, " [id=")
			r.note("%s", line)
		}
	}, verb, "-auto-approve")
	return err
}

func (t *terraform) outputs(ctx context.Context, into any) error {
	text, err := t.run(ctx, nil, "output", "-json")
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (t *terraform) checkPlan(ctx context.Context, r *report) error {
	r.step("terraform plan")
	plan, err := t.run(ctx, nil, "plan", "-detailed-exitcode")
	const statement = "A second plan is empty"
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 2 {
		r.claim(false, statement, "it has changes\n%s", plan)
		return nil
	}
	if err == nil {
		r.claim(true, statement, "-detailed-exitcode gave 0")
	}
	return err
}
