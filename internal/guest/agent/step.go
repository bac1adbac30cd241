package agent

import (
	"errors"
	"io/fs"
	"os"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/step"
)

// BuildStep does the guest's part in one of a Dockerfile's steps.
func BuildStep(operation string, args []string) error {
	err := step.Do(operation, args, func(spec string) (step.Owner, error) {
		user, err := findAccount(spec)
		return step.Owner{UID: int(user.Uid), GID: int(user.Gid)}, err
	})
	if err != nil || operation == step.Pack || operation == step.MakeDir {
		return err
	}
	// A build that goes on from this step's disk boots, and so does these too.
	ca, err := os.ReadFile(localCert)
	if errors.Is(err, fs.ErrNotExist) {
		return removeStale()
	} else if err != nil {
		return err
	}
	return errors.Join(removeStale(), trust("/", ca))
}
