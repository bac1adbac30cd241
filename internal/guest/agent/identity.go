package agent

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// hostsMark ends the one line of /etc/hosts that a restore rewrites.
const hostsMark = "# this session"

// mountIdentity puts files from runDir over those that name the machine.
func mountIdentity() error {
	for _, file := range []struct{ name, target, content string }{
		{"hostname", "/etc/hostname", ""},
		{"machine-id", "/etc/machine-id", ""},
		{"boot_id", "/proc/sys/kernel/random/boot_id", ""},
		{"hosts", "/etc/hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost\n"},
		{"resolv.conf", "/etc/resolv.conf", "nameserver " + network.GatewayIP.String() + "\n"},
	} {
		if err := overwrite(file.name, file.content); err != nil {
			return err
		}
		if err := bindFile(filepath.Join(runDir, file.name), file.target); err != nil {
			return err
		}
	}
	return nil
}

// writeIdentity must follow the reseeding, since the boot ID is random.
func writeIdentity(identity api.Identity) error {
	if identity.GuestMetadata == nil {
		identity.GuestMetadata = map[string]string{}
	}
	document, err := json.Marshal(identity)
	if err != nil {
		return err
	}
	hosts, err := os.ReadFile(filepath.Join(runDir, "hosts"))
	if err != nil {
		return err
	}
	name := hostname(identity.Name)
	machineID := sha256.Sum256([]byte(identity.SessionID))
	return errors.Join(
		unix.Sethostname([]byte(name)),
		overwrite("hostname", name+"\n"),
		overwrite("hosts", withHost(string(hosts), name)),
		overwrite("machine-id", fmt.Sprintf("%x\n", machineID[:16])),
		overwrite("boot_id", newUUID()+"\n"),
		overwrite("identity.json", string(document)+"\n"),
	)
}

// hostname turns a session's name into a single DNS label.
func hostname(name string) string {
	return strings.TrimRight(strings.NewReplacer("_", "-", ".", "-").Replace(name), "-")
}

// withHost keeps the lines that the workload has added.
func withHost(hosts, name string) string {
	var kept strings.Builder
	for line := range strings.Lines(hosts) {
		if line = strings.TrimSuffix(line, "\n"); !strings.HasSuffix(line, hostsMark) {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String() + "127.0.1.1\t" + name + "\t" + hostsMark + "\n"
}

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// overwrite keeps the inode, which is what a bind mount shows, and its pages,
// which a full tmpfs could not give back.
func overwrite(name, content string) error {
	file, err := os.OpenFile(filepath.Join(runDir, name), os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Truncate(int64(len(content))), file.Close())
}
