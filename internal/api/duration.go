package api

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// Duration is a length of time as the user typed it: Go's syntax, with days
// allowed in front ("90s", "1h30m", "90d", "1d12h"). Empty means not set.
type Duration string

var daysPattern = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// Parse returns the length of d, which must be positive, or 0 if d is empty.
func (d Duration) Parse() (time.Duration, error) {
	if d == "" {
		return 0, nil
	}
	text := string(d)
	if m := daysPattern.FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1]) // five digits always fit
		text = fmt.Sprintf("%dh%s", days*24, m[2])
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 {
		return 0, fmt.Errorf(`%q is not a positive duration such as "30s", "1h30m" or "90d"`, string(d))
	}
	return length, nil
}

// Value is the length of a Duration that has been validated.
func (d Duration) Value() time.Duration {
	length, _ := d.Parse()
	return length
}

// Validate checks the syntax.
func (d Duration) Validate() error {
	_, err := d.Parse()
	return err
}
