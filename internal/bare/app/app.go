// Package app is the HTTP server that benchmarks run in a guest. It holds seeded
// data that compresses 2:1. In a bare guest it is also the init process.
package app

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
)

// Load returns the data. The last two of args are its size in MiB and its seed:
// for an init process, the kernel puts the words that it does not know first.
func Load(args []string) ([]byte, error) {
	if os.Getpid() == 1 {
		if err := startSystem(); err != nil {
			return nil, err
		}
	}
	if len(args) < 2 {
		return nil, errors.New("the arguments must end with MIB SEED")
	}
	mib, sizeErr := strconv.ParseUint(args[len(args)-2], 10, 16)
	seed, seedErr := strconv.ParseUint(args[len(args)-1], 10, 64)
	if err := errors.Join(sizeErr, seedErr); err != nil {
		return nil, err
	}
	held := make([]byte, max(1, mib)<<20)
	pattern.Fill(held, seed)
	return held, nil
}

// Serve adds the record to routes, and returns only if it fails.
func Serve(routes *http.ServeMux, held []byte) error {
	routes.HandleFunc(baseline.RecordPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(baseline.RecordBytes))
		_, _ = w.Write(held[:baseline.RecordBytes]) // the client checks what it got
	})
	return http.ListenAndServe(fmt.Sprint(":", baseline.Port), routes)
}

// Run serves nothing but the record.
func Run(args []string) error {
	held, err := Load(args)
	if err != nil {
		return err
	}
	return Serve(http.NewServeMux(), held)
}
