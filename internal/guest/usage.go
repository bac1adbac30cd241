package guest

import (
	"context"
)

// Usage is a guest's own counts. Memory and disk are in bytes.
type Usage struct {
	// Ticks is all processors' time since the boot, and BusyTicks the part that was not idle.
	Ticks       int64 `json:"ticks"`
	BusyTicks   int64 `json:"busy_ticks"`
	Memory      int64 `json:"memory"`
	MemoryUsed  int64 `json:"memory_used"`
	MemoryCache int64 `json:"memory_cache"`
	Disk        int64 `json:"disk"`
	DiskUsed    int64 `json:"disk_used"`
}

// Usage needs CanReportUsage.
func (c *Client) Usage(ctx context.Context) (usage Usage, err error) {
	err = c.send(ctx, "GET", "/v1/usage", nil, &usage)
	return usage, err
}
