package app

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// startSystem is all that a bare guest needs: its drivers, and an address.
func startSystem() error {
	modules, _ := filepath.Glob("/modules/*.ko") // the pattern is valid
	for _, path := range modules {
		code, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(code, "")
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("load %s: %w", path, err)
		}
	}
	return network.ConfigureGuest("eth0")
}
