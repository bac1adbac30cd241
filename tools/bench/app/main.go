// App is the HTTP server that the benchmarks run in a guest. It listens on port
// 8080, and holds MIB of seeded data that compresses 2:1.
//
//	app MIB SEED
//
//	GET /record              the first 4 KiB of the data
//	GET /dirty?runs=&seed=   rewrites that many scattered runs of 64 KiB
//	GET /load?mib=&seed=     fills a second buffer
//	GET /free-memory?mib=&seed=  fills new memory, and unmaps it
//	GET /free-disk?mib=&seed=    writes a file, syncs it and deletes it
//
// In a bare guest it is also the init process, and takes its arguments from the
// kernel's command line.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost/pattern"
)

func main() {
	fmt.Fprintln(os.Stderr, run(os.Args[1:]))
	os.Exit(1)
}

func run(args []string) error {
	if os.Getpid() == 1 {
		if err := startSystem(); err != nil {
			return err
		}
		// The kernel puts the words that it does not know first.
		args = args[max(0, len(args)-2):]
	}
	if len(args) != 2 {
		return errors.New("usage: app MIB SEED")
	}
	mib, sizeErr := strconv.Atoi(args[0])
	seed, seedErr := strconv.ParseUint(args[1], 10, 64)
	if err := errors.Join(sizeErr, seedErr); err != nil {
		return err
	}
	held := make([]byte, mib<<20)
	pattern.Fill(held, seed)

	var loaded []byte
	http.HandleFunc("/record", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "4096")
		_, _ = w.Write(held[:4096]) // the client checks what it got
	})
	http.HandleFunc("/dirty", func(_ http.ResponseWriter, r *http.Request) {
		random := rand.New(rand.NewPCG(number(r, "seed"), 0))
		// No run is chosen twice, and none holds the record.
		for _, run := range random.Perm(len(held)/pattern.RunBytes - 1)[:number(r, "runs")] {
			pattern.Fill(held[(run+1)*pattern.RunBytes:][:pattern.RunBytes], random.Uint64())
		}
	})
	http.HandleFunc("/load", func(_ http.ResponseWriter, r *http.Request) {
		if size := int(number(r, "mib") << 20); len(loaded) != size {
			loaded = make([]byte, size)
		}
		pattern.Fill(loaded, number(r, "seed"))
	})
	http.HandleFunc("/free-memory", freeing(freeMemory))
	http.HandleFunc("/free-disk", freeing(freeDisk))
	return http.ListenAndServe(":8080", nil)
}

// number panics on a bad parameter, which fails the request.
func number(r *http.Request, name string) uint64 {
	n, err := strconv.ParseUint(r.FormValue(name), 10, 64)
	if err != nil {
		panic(err)
	}
	return n
}
