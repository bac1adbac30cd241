package guest

import "context"

// Vitals is what a guest has run out of, now or since it was last asked.
type Vitals byte

// The bits of Vitals.
const (
	OutOfMemory Vitals = 1 << iota
	OutOfProcesses
	OutOfDisk
)

// Vitals needs CanReportVitals.
func (c *Client) Vitals(ctx context.Context) (Vitals, error) {
	answer, err := c.ask(ctx, CallVitals)
	if err != nil {
		return 0, err
	}
	if len(answer.Field(0)) == 0 {
		return 0, noAnswer(ctx, errBadMessage)
	}
	return Vitals(answer[0][0]), nil
}
