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
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/app"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
)

func main() {
	fmt.Fprintln(os.Stderr, run(os.Args[1:]))
	os.Exit(1)
}

func run(args []string) error {
	held, err := app.Load(args)
	if err != nil {
		return err
	}
	var loaded []byte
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
	return app.Serve(http.DefaultServeMux, held)
}

// number panics on a bad parameter, which fails the request.
func number(r *http.Request, name string) uint64 {
	n, err := strconv.ParseUint(r.FormValue(name), 10, 64)
	if err != nil {
		panic(err)
	}
	return n
}
