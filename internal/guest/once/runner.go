package once

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	retryPause = 500 * time.Millisecond
	// reportPatience outlasts a restart of the host's daemon.
	reportPatience = 2 * time.Minute
)

type runner struct {
	request  api.OnceRequest
	messages io.Writer
}

func (r runner) say(format string, args ...any) {
	_, _ = fmt.Fprintf(r.messages, "cairn-guest once: "+format+"\n", args...)
}

func (r runner) main(lock string) int {
	// This comes before the claim, so no runner with leave to run can be missed.
	release, err := enlist(lock)
	if err != nil {
		r.say("%v", err)
		return exitCairn
	}
	defer release()
	for {
		answer, err := call("/v1/once", r.request)
		if err != nil {
			r.say("ask the ledger: %v", err)
			return exitCairn
		}
		code, again := r.obey(answer)
		answer.close()
		if !again {
			return code
		}
		time.Sleep(retryPause)
	}
}

func (r runner) obey(answer *reply) (code int, again bool) {
	switch {
	case answer.status == http.StatusAccepted && answer.header.Get("Idempotent-Replayed") == "":
		return r.execute(answer.header.Get(api.HeaderAction)), false
	case answer.refusal == nil:
		answer.close()
		return r.replay(answer.body), false
	case answer.refusal.Code == api.RefusedInProgress:
		return 0, true
	case answer.refusal.Code == api.RefusedAlreadyHappened:
		r.say("%q has already run, and its output was not kept", r.request.Key)
		return 0, false
	}
	r.say("%s", answer.refusal.Message)
	return exitCairn, false
}

func (r runner) replay(body []byte) int {
	result := api.OnceResult{ExitCode: -1}
	if json.Unmarshal(body, &result) != nil || result.ExitCode < 0 {
		// An operator who resolves a doubt may supply plain output.
		result = api.OnceResult{Stdout: body}
	}
	_, _ = os.Stdout.Write(result.Stdout)
	_, _ = os.Stderr.Write(result.Stderr)
	if result.Truncated {
		r.say("only the first %d bytes of each output were kept", api.MaxOnceOutput)
	}
	return result.ExitCode
}

func (r runner) execute(actionID string) int {
	// A reader that leaves must not keep the result from being reported.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stdout, stderr := &recorder{to: os.Stdout}, &recorder{to: os.Stderr}
	command := exec.Command(r.request.Command[0], r.request.Command[1:]...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, stdout, stderr
	status, err := run(command)
	result := api.OnceResult{ExitCode: exitCode(status), Stdout: stdout.kept, Stderr: stderr.kept, Truncated: stdout.over || stderr.over}
	if err != nil {
		r.say("%v", err)
		result.NotStarted, result.ExitCode = true, exitCannotRun
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			result.ExitCode = exitNotFound
		}
	}
	if err := report(actionID, result); err != nil {
		r.say("the command exited with %d, but that could not be recorded, so action %s is in doubt: %v", result.ExitCode, actionID, err)
		return exitCairn
	}
	return result.ExitCode
}

func report(actionID string, result api.OnceResult) error {
	for deadline := time.Now().Add(reportPatience); ; time.Sleep(retryPause) {
		answer, err := call("/v1/once/"+actionID, result)
		if err == nil {
			answer.close()
			if answer.refusal == nil {
				return nil
			}
			err = answer.refusal
			if answer.status != http.StatusServiceUnavailable {
				return err
			}
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// recorder shows output as it comes, and keeps the start of it.
type recorder struct {
	to   io.Writer
	kept []byte
	over bool
}

func (r *recorder) Write(p []byte) (int, error) {
	room := api.MaxOnceOutput - len(r.kept)
	r.kept, r.over = append(r.kept, p[:min(len(p), room)]...), r.over || len(p) > room
	_, _ = r.to.Write(p) // the command must not be stopped halfway for want of a reader
	return len(p), nil
}

// reply is an answer from the gateway, with its connection still open.
type reply struct {
	conn    net.Conn
	status  int
	header  http.Header
	body    []byte
	refusal *api.Refusal
}

func (r *reply) close() { _ = r.conn.Close() }

// call uses no http.Client, which would obey proxy settings, and close the
// connection that tells the gateway that the command is still running.
func call(path string, message any) (*reply, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequest(http.MethodPost, "http://"+api.GuestAPIHost+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	conn, err := net.DialTimeout("tcp", apiAddress, 30*time.Second)
	if err != nil {
		return nil, err
	}
	answer := &reply{conn: conn}
	if err := answer.exchange(req); err != nil {
		answer.close()
		return nil, err
	}
	return answer, nil
}

func (r *reply) exchange(req *http.Request) error {
	if err := req.Write(r.conn); err != nil {
		return err
	}
	resp, err := http.ReadResponse(bufio.NewReader(r.conn), req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	r.status, r.header = resp.StatusCode, resp.Header
	r.body, err = io.ReadAll(resp.Body)
	if err != nil || r.status < http.StatusBadRequest {
		return err
	}
	var refused api.RefusalBody
	_ = json.Unmarshal(r.body, &refused) // the status will do
	r.refusal = cmp.Or(refused.Error, &api.Refusal{Message: resp.Status})
	return nil
}
