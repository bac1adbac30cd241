package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
)

// post sends each body in turn, with a new idempotency key each time, as an SDK
// would. It prints "200 BODY", "200 replayed BODY", "428 CODE" or "reset".
func post(args []string) error {
	flags, header := flag.NewFlagSet("post", flag.ExitOnError), http.Header{"Content-Type": {"application/json"}}
	retry := flags.Bool("retry", false, "try once more after a reset")
	flags.BoolFunc("http2", "speak only HTTP/2", func(string) error {
		var protocols http.Protocols
		protocols.SetHTTP2(true)
		http.DefaultClient.Transport = &http.Transport{Protocols: &protocols}
		return nil
	})
	flags.Func("H", "a header", func(line string) error {
		name, value, _ := strings.Cut(line, ": ")
		header.Set(name, value)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	for _, body := range flags.Args()[1:] {
		outcome, err := attempt(flags.Arg(0), header, body)
		if outcome == reset && *retry {
			fmt.Println(outcome)
			outcome, err = attempt(flags.Arg(0), header, body)
		}
		if err != nil {
			return err
		}
		fmt.Println(outcome)
	}
	return nil
}

const reset = "reset"

func attempt(url string, header http.Header, body string) (string, error) {
	req, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header = header.Clone()
	req.Header.Set("Idempotency-Key", rand.Text())
	resp, err := http.DefaultClient.Do(req)
	if errors.Is(err, syscall.ECONNABORTED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, io.EOF) {
		return reset, nil
	}
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	answer = bytes.TrimSpace(answer)
	switch {
	case resp.Header.Get("Cairn-Refusal") != "":
		return fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Cairn-Refusal")), err
	case resp.Header.Get("Idempotent-Replayed") == "true":
		return fmt.Sprintf("%d replayed %s", resp.StatusCode, answer), err
	}
	return fmt.Sprintf("%d %s", resp.StatusCode, answer), err
}
