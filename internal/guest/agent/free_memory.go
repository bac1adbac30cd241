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

func findFreeMemory() (free guest.Free, err error) {
	ram, err := systemRAM()
	if err != nil {
		return free, err
	}
	flags, err := os.Open("/proc/kpageflags")
	if err != nil {
		return free, err
	}
	defer flags.Close()
	drainProcessorLists()
	buf := make([]byte, 32<<10)
	for _, region := range ram {
		free.Top = max(free.Top, region.End)
	}
	for _, region := range ram {
		for at := (region.Start + leastExtent - 1) / leastExtent * leastExtent; at < region.End; {
			entries := buf[:min(int64(len(buf)), (region.End-at+pageBytes-1)/pageBytes*flagBytes)]
			if _, err := flags.ReadAt(entries, at/pageBytes*flagBytes); err != nil && !errors.Is(err, io.EOF) {
				return free, err
			}
			if err := extendByFlags(&free, at, entries); err != nil {
				return free, err
			}
			at += int64(len(entries)) / flagBytes * pageBytes
			clear(entries) // a short read must not find these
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
// have no flag. Since Linux 6.7 those can be an eighth of memory. Each refresh
// returns an eighth of them, so this leaves about a hundredth.
func drainProcessorLists() {
	const refreshes = 32
	for range refreshes {
		_ = os.WriteFile("/proc/sys/vm/stat_refresh", []byte("1"), 0) // without it, less is found
	}
}

// systemRAM returns the physical addresses that are memory, in rising order.
func systemRAM() (ram []guest.Extent, _ error) {
	text, err := os.ReadFile("/proc/iomem")
	for line := range strings.Lines(string(text)) {
		bounds, isRAM := strings.CutSuffix(line, " : System RAM\n")
		if !isRAM {
			continue
		}
		var first, last int64
		if _, err := fmt.Sscanf(bounds, "%x-%x", &first, &last); err != nil {
			return nil, fmt.Errorf("read /proc/iomem: %w", err)
		}
		ram = append(ram, guest.Extent{Start: first, End: last + 1})
	}
	return ram, err
}
