package bare

import (
	"errors"
	"os"
	"regexp"
	"strconv"
)

var bogomips = regexp.MustCompile(`(?m)^bogomips\s*: ([0-9.]+)`)

// tscKHz returns the rate of the host's time-stamp counter, which an emulated
// guest can hang in measuring. On x86 the kernel's BogoMIPS is twice that in MHz.
func tscKHz() (int, error) {
	info, err := os.ReadFile("/proc/cpuinfo")
	found := bogomips.FindSubmatch(info)
	if found == nil {
		return 0, errors.Join(err, errors.New("/proc/cpuinfo gives no bogomips"))
	}
	rate, err := strconv.ParseFloat(string(found[1]), 64)
	return int(rate * 500), err
}
