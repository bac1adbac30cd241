package api

// DefaultGCWait is the default for GCRequest.Wait.
const DefaultGCWait Duration = "5m"

// GCRequest asks for the store to be collected.
type GCRequest struct {
	DryRun bool `json:"dry_run,omitempty" doc:"Estimate, and change nothing"`
	// DespiteDamage gives up on the parts of damaged objects that can no longer be traced.
	DespiteDamage bool     `json:"despite_damage,omitempty" doc:"Collect even if a damaged object's needs are unknown"`
	Wait          Duration `json:"wait,omitempty" doc:"How long to wait, each time, for operations that are under way"`
}

// Validate checks the request.
func (r GCRequest) Validate() error {
	var v Validator
	v.Nest("wait", r.Wait.Validate())
	return v.Err()
}

// GCReport says what a collection did, or would do.
type GCReport struct {
	DryRun bool `json:"dry_run"`
	// Packs is how many the store had at the start.
	Packs          int `json:"packs"`
	DeletedPacks   int `json:"deleted_packs"`
	CompactedPacks int `json:"compacted_packs"`
	// FreedBytes is net of the copies that compaction made.
	FreedBytes int64 `json:"freed_bytes"`
	// StoreBytes is the size of the packs afterwards.
	StoreBytes int64 `json:"store_bytes"`
	// Damaged names the first objects that DespiteDamage passed over.
	Damaged []string `json:"damaged,omitempty"`
}
