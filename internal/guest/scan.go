package guest

import "context"

// ScanPage is the most entries in one Scan.
const ScanPage = 2000

// ScanCall asks for a page of a tree or, if it has Hash, for the sums of those
// files. Paths are bytes, since JSON would spoil one that is not UTF-8.
type ScanCall struct {
	// Root is absolute and clean. No link is followed, on the way to it or under it.
	Root []byte `json:"root,omitempty"`
	// After is the last path of the page before.
	After []byte   `json:"after,omitempty"`
	Hash  [][]byte `json:"hash,omitempty"`
}

// Scan answers a ScanCall.
type Scan struct {
	// Entries is in order of name, with each directory before what is in it.
	Entries []ScanEntry `json:"entries,omitempty"`
	More    bool        `json:"more,omitempty"`
	// Sums has a SHA-256 for each path of Hash, or nothing for one that is a regular file no more.
	Sums [][]byte `json:"sums,omitempty"`
}

// ScanEntry is what lstat says of a path.
type ScanEntry struct {
	Path   []byte `json:"path"`
	Mode   uint32 `json:"mode"`
	UID    uint32 `json:"uid,omitempty"`
	GID    uint32 `json:"gid,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Device uint64 `json:"device,omitempty"`
	Target []byte `json:"target,omitempty"`
	// Inode and ChangedAt, the ctime in nanoseconds, are given only for regular files on the root
	// filesystem. A tmpfs need not move the ctime of a file that is written through a mapping.
	Inode     uint64 `json:"inode,omitempty"`
	ChangedAt int64  `json:"changed_ns,omitempty"`
}

// Scan works while the workload is frozen, and before any handshake. template is as for Need.
func (c *Client) Scan(ctx context.Context, call ScanCall, template string) (scan Scan, _ error) {
	if err := c.Need(ctx, CanScan, template); err != nil {
		return scan, err
	}
	err := c.call(ctx, "POST", "/v1/scan", call, &scan)
	return scan, err
}
