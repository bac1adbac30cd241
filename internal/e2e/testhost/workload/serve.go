package main

import (
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"net/http"
	"os"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
)

func serve(mib string) error {
	size, err := strconv.Atoi(mib)
	if err != nil {
		return err
	}
	held := make([]byte, size<<20)
	pattern.Fill(held, 0)
	token, count := rand.Text(), 0

	http.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, token) })
	http.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) {
		count++
		fmt.Fprint(w, count)
	})
	http.HandleFunc("/hash", func(w http.ResponseWriter, _ *http.Request) {
		hash := fnv.New64a()
		hash.Write(held)
		fmt.Fprintf(w, "%x", hash.Sum64())
	})
	// /dirty makes the same changes to the memory and, if one is named, to a file.
	http.HandleFunc("/dirty", func(w http.ResponseWriter, r *http.Request) {
		seed, _ := strconv.ParseUint(r.FormValue("seed"), 10, 64)
		runs, _ := strconv.Atoi(r.FormValue("runs"))
		for offset, run := range pattern.Runs(len(held), runs, seed) {
			copy(held[offset:], run)
			if path := r.FormValue("file"); path != "" {
				if err := writeAt(path, run, offset); err != nil {
					http.Error(w, err.Error(), http.StatusInternalServerError)
					return
				}
			}
		}
	})
	http.HandleFunc("/mirror/", mirror)
	http.HandleFunc("/echo", echo)
	return http.ListenAndServe("127.0.0.1:8080", nil)
}

func writeAt(path string, data []byte, offset int) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(data, int64(offset))
	return err
}
