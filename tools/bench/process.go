package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// processMiB returns a size from one of a process's files in /proc.
func processMiB(pid int, file, field string) float64 {
	text := must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))
	found := regexp.MustCompile(`(?m)^` + field + `:\s*(\d+) kB`).FindSubmatch(text)
	return must(strconv.ParseFloat(string(found[1]), 64)) / 1024
}

// processUse returns a process's processor time, and how many of its page faults had to wait for a read.
func processUse(pid int) (cpuMillis, majorFaults float64) {
	stat := must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))
	// These follow the name, which is the second field. A tick is 10 ms.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	field := func(number int) float64 { return must(strconv.ParseFloat(string(fields[number-3]), 64)) }
	return 10 * (field(14) + field(15)), field(12)
}

func (l *lab) pagerPID() int {
	for _, path := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		command, _ := os.ReadFile(path) // the process may have ended
		if bytes.Contains(command, []byte("\x00pager\x00")) && bytes.Contains(command, []byte(l.hostd.DataDir)) {
			return must(strconv.Atoi(filepath.Base(filepath.Dir(path))))
		}
	}
	panic(fmt.Errorf("no pager serves %s", l.hostd.DataDir))
}
