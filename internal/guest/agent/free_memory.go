package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	pageBytes = 4096
	// buddyFlag is KPF_BUDDY: the page is in the allocator's free lists.
	buddyFlag = 1 << 10
	// flagBytes is the size of a page's entry in /proc/kpageflags.
	flagBytes = 8
)

func freedMemory() (int64, error) {
	pages, err := readNumber("/proc/vmstat", "\npgfree ")
	return pages * pageBytes, err
}

func findFreeMemory(within []guest.Extent) (free guest.Free, err error) {
	free.Top, err = topOfMemory()
	if err != nil {
		return free, err
	}
	flags, err := os.Open("/proc/kpageflags")
	if err != nil {
		return free, err
	}
	defer flags.Close()
	drainProcessorLists()
	var buf [32 << 10]byte
	const step = int64(len(buf)) / flagBytes * pageBytes
	for _, region := range within {
		for at := region.Start / leastExtent * leastExtent; at < region.End; at += step {
			n, err := flags.ReadAt(buf[:min(step, region.End-at)/pageBytes*flagBytes], at/pageBytes*flagBytes)
			if err != nil && !errors.Is(err, io.EOF) {
				return free, err
			}
			if err := extendByFlags(&free, at, buf[:n]); err != nil {
				return free, err
			}
		}
	}
	return free, nil
}

// extendByFlags takes only whole chunks in which every page has buddyFlag and no
// other. The kernel reads the flags without a lock, so one page alone could mislead.
func extendByFlags(free *guest.Free, address int64, entries []byte) error {
	const perChunk = leastExtent / pageBytes * flagBytes
	for ; len(entries) >= perChunk; entries, address = entries[perChunk:], address+leastExtent {
		var other uint64
		for i := 0; i < perChunk; i += flagBytes {
			other |= binary.NativeEndian.Uint64(entries[i:]) ^ buddyFlag
		}
		if other != 0 {
			continue
		}
		if err := extend(free, address, address+leastExtent); err != nil {
			return err
		}
	}
	return nil
}

// drainProcessorLists returns the pages that each processor keeps for itself, and that
// have no flag. Those can be an eighth of memory. With their limit at its least, each
// refresh returns an eighth of them, so this leaves about a hundredth. If it fails, less is found.
func drainProcessorLists() {
	const limit, refreshes = "/proc/sys/vm/percpu_pagelist_high_fraction", 32
	usual, err := os.ReadFile(limit)
	if err != nil {
		return
	}
	_ = os.WriteFile(limit, []byte("1000000"), 0)
	for range refreshes {
		_ = os.WriteFile("/proc/sys/vm/stat_refresh", []byte("1"), 0)
	}
	_ = os.WriteFile(limit, usual, 0)
}

func topOfMemory() (top int64, _ error) {
	text, err := os.ReadFile("/proc/iomem")
	for line := range strings.Lines(string(text)) {
		bounds, isRAM := strings.CutSuffix(line, " : System RAM\n")
		if !isRAM {
			continue
		}
		var first, last int64
		if _, err := fmt.Sscanf(bounds, "%x-%x", &first, &last); err != nil {
			return 0, fmt.Errorf("read /proc/iomem: %w", err)
		}
		top = max(top, last+1)
	}
	return top, err
}
