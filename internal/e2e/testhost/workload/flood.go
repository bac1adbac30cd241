package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// flood takes all that it can of everything that a host gives, until it is killed.
func flood(url string) error {
	var next atomic.Int64
	repeat := func(workers int, work func(n int64)) {
		for range workers {
			go func() {
				for {
					work(next.Add(1))
				}
			}()
		}
	}
	post := func(url string, body []byte, read bool) {
		if resp, err := http.Post(url, "application/octet-stream", bytes.NewReader(body)); err == nil {
			if read {
				_, _ = io.Copy(io.Discard, resp.Body)
			}
			resp.Body.Close()
		}
	}
	large, line := make([]byte, 20<<20), strings.Repeat("x", 4095)+"\n"
	repeat(8, func(n int64) { post(fmt.Sprint(url, "/large/", n), large, true) })
	repeat(32, func(n int64) { post(fmt.Sprint(url, "/small/", n), nil, n%2 == 0) })
	repeat(32, func(n int64) {
		post("http://cairn.internal/v1/once", fmt.Appendf(nil, `{"key":"%d","command":["true"]}`, n), true)
	})
	repeat(600, func(int64) {
		if conn, err := net.Dial("tcp", "100.64.1.1:80"); err == nil {
			defer conn.Close()
		}
		time.Sleep(5 * time.Second)
	})
	repeat(2, func(n int64) {
		_, _ = net.DefaultResolver.LookupHost(context.Background(), fmt.Sprint("n", n, ".test"))
	})
	console, err := os.OpenFile("/dev/console", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	repeat(1, func(int64) { fmt.Fprint(console, line); time.Sleep(100 * time.Millisecond) })
	for {
		fmt.Print(line)
	}
}
