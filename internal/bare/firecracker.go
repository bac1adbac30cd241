package bare

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

const fileSocket = "api.sock"

type firecracker struct {
	conn    net.Conn
	replies *bufio.Reader
}

type request struct {
	method, path string
	body         object
}

func (f *firecracker) start(vm *VM) error {
	if err := os.Remove(vm.path(fileSocket)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := vm.start([]string{vm.Binary, "--api-sock", fileSocket, "--level", "Error"}); err != nil {
		return err
	}
	// This path is short enough to dial, however deep the directory lies.
	socket := fmt.Sprintf("/proc/%d/cwd/%s", vm.PID(), fileSocket)
	for ; ; time.Sleep(500 * time.Microsecond) {
		conn, err := net.Dial("unix", socket)
		if err == nil || vm.exited() {
			f.conn, f.replies = conn, bufio.NewReader(conn)
			return err
		}
	}
}

func (f *firecracker) close() {
	if f.conn != nil {
		f.conn.Close()
	}
}

func (f *firecracker) run(requests ...request) error {
	for _, r := range requests {
		body, err := json.Marshal(r.body)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(f.conn, "%s %s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s", r.method, r.path, len(body), body); err != nil {
			return err
		}
		resp, err := http.ReadResponse(f.replies, nil)
		if err != nil {
			return err
		}
		said, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil || resp.StatusCode != http.StatusNoContent {
			return errors.Join(err, fmt.Errorf("%s %s: %s", r.method, r.path, bytes.TrimSpace(said)))
		}
	}
	return nil
}

func (f *firecracker) boot(vm *VM) error {
	if err := f.start(vm); err != nil {
		return err
	}
	return f.run(
		request{"PUT", "/machine-config", object{"vcpu_count": 1, "mem_size_mib": vm.MemoryMiB}},
		request{"PUT", "/boot-source", object{
			"kernel_image_path": vm.Kernel.Path, "initrd_path": fileInitramfs,
			"boot_args": vmm.KernelArgs + " reboot=k " + vm.Args,
		}},
		request{"PUT", "/drives/disk", object{"drive_id": "disk", "path_on_host": fileDisk, "is_root_device": false, "is_read_only": false}},
		request{"PUT", "/network-interfaces/net", object{"iface_id": "net", "host_dev_name": network.Tap, "guest_mac": network.GuestMAC.String()}},
		request{"PUT", "/actions", object{"action_type": "InstanceStart"}})
}

func setState(state string) request { return request{"PATCH", "/vm", object{"state": state}} }

func fullSnapshot(state, memory string) request {
	return request{"PUT", "/snapshot/create", object{"snapshot_type": "Full", "snapshot_path": state, "mem_file_path": memory}}
}

func (f *firecracker) save() error {
	return f.run(setState("Paused"), fullSnapshot(fileState, fileMemory))
}

func (f *firecracker) restore(vm *VM) error {
	if err := f.start(vm); err != nil {
		return err
	}
	return f.run(request{"PUT", "/snapshot/load", object{
		"snapshot_path": fileState, "mem_backend": object{"backend_type": "File", "backend_path": fileMemory}, "resume_vm": true,
	}})
}

func (f *firecracker) dump() error {
	return f.run(setState("Paused"), fullSnapshot(fileDump+".state", fileDump), setState("Resumed"))
}
