package agent

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func readUsage(*http.Request) (any, error) {
	var disk unix.Statfs_t
	stat, statErr := os.ReadFile("/proc/stat")
	meminfo, memoryErr := os.ReadFile("/proc/meminfo")
	if err := errors.Join(statErr, memoryErr, unix.Statfs("/", &disk)); err != nil {
		return nil, err
	}
	// These are user, nice, system, idle, iowait, irq, softirq and steal.
	var ticks [8]int64
	if _, err := fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &ticks[0], &ticks[1], &ticks[2], &ticks[3], &ticks[4], &ticks[5], &ticks[6], &ticks[7]); err != nil {
		return nil, err
	}
	memory := map[string]int64{}
	for _, entry := range entries(string(meminfo), 2) {
		kib, _ := strconv.ParseInt(strings.Trim(entry[1], " kB"), 10, 64)
		memory[entry[0]] = kib << 10
	}
	usage := guest.Usage{
		Memory: memory["MemTotal"], MemoryUsed: memory["MemTotal"] - memory["MemAvailable"], MemoryCache: memory["Cached"],
		Disk: int64(disk.Blocks) * disk.Bsize, DiskUsed: int64(disk.Blocks-disk.Bfree) * disk.Bsize,
	}
	for _, count := range ticks {
		usage.Ticks += count
	}
	usage.BusyTicks = usage.Ticks - ticks[3] - ticks[4]
	return usage, nil
}
