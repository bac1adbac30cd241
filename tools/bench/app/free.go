package main

import (
	"errors"
	"net/http"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/bare/pattern"
)

func freeMemory(mib int, seed uint64) error {
	memory, err := unix.Mmap(-1, 0, mib<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return err
	}
	pattern.Fill(memory, seed)
	return unix.Munmap(memory)
}

func freeDisk(mib int, seed uint64) error {
	file, err := os.Create("/freed")
	if err != nil {
		return err
	}
	block := make([]byte, 1<<20)
	for i := 0; i < mib && err == nil; i++ {
		pattern.Fill(block, seed<<32|uint64(i))
		_, err = file.Write(block)
	}
	return errors.Join(err, file.Sync(), file.Close(), os.Remove(file.Name()))
}

func freeing(free func(mib int, seed uint64) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := free(int(number(r, "mib")), number(r, "seed")); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}
