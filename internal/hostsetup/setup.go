package hostsetup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"os/user"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

// Group is the group whose members may use hostd's socket.
const Group = "cairn"

// Setup gets the guest kernel, adds Group, and, where KVM works and there is no
// Firecracker, downloads that and its jailer. It says on out what it does, and is silent when
// nothing is missing. What t names is checked and never replaced.
func Setup(ctx context.Context, t Tools, out io.Writer) error {
	if err := Supported(); err != nil {
		return err
	}
	if t.Kernel == "" {
		if err := image.FetchKernel(ctx, t.AssetsDir(), out); err != nil {
			return err
		}
	}
	kernel := t.GuestKernel()
	if err := kernel.Check(); err != nil {
		return err
	}
	if kernel.Modules != "" { // or the first build would wait for it
		if _, err := kernel.PackModules(ctx); err != nil {
			return err
		}
	}
	if err := addGroup(ctx, out); err != nil {
		return err
	}
	// A download would take precedence over a Firecracker on the PATH, and strand
	// the snapshots taken by that one.
	if _, err := t.FindFirecracker(); err == nil || t.Firecracker != "" {
		if err == nil && KVM() == nil {
			_, err = t.FindJailer()
		}
		return err
	}
	if KVM() == nil {
		return pinnedFirecracker.fetch(ctx, t.firecrackerDir(), out)
	}
	return nil
}

func addGroup(ctx context.Context, out io.Writer) error {
	exists := func() bool {
		// A static program reads only /etc/group, while getent knows directory services too.
		_, err := user.LookupGroup(Group)
		return err == nil || exec.CommandContext(ctx, "getent", "group", Group).Run() == nil
	}
	if exists() {
		return nil
	}
	groupadd, ok := findProgram("groupadd", "/usr/sbin/groupadd")
	if !ok {
		return fmt.Errorf("groupadd is missing: add a system group named %s yourself", Group)
	}
	fmt.Fprintf(out, "Adding the group %s, whose members may use hostd's socket\n", Group)
	said, err := exec.CommandContext(ctx, groupadd, "--system", Group).CombinedOutput()
	if err != nil && !exists() { // another set-up may have won the race
		return fmt.Errorf("add the group %s: %w: %s", Group, err, bytes.TrimSpace(said))
	}
	return nil
}
