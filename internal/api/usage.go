package api

import (
	"time"
)

// Usage is what a guest says that it uses at one moment.
type Usage struct {
	At   time.Time `json:"at"`
	CPUs int       `json:"cpus"`
	// CPUPercent is of all its processors together, since the sample before.
	CPUPercent float64 `json:"cpu_percent"`
	// MemoryUsedBytes leaves out what the kernel could free, such as most of MemoryCacheBytes.
	MemoryUsedBytes  int64 `json:"memory_used_bytes"`
	MemoryCacheBytes int64 `json:"memory_cache_bytes"`
	MemoryBytes      int64 `json:"memory_bytes"`
	DiskUsedBytes    int64 `json:"disk_used_bytes"`
	DiskBytes        int64 `json:"disk_bytes"`
}
