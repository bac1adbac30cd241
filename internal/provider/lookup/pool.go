package lookup

// Pool fills the attributes that Pooled adds. With pointers, none is 0 and not null.
type Pool struct {
	Warm      *int `json:"warm"`
	WarmReady *int `json:"warm_ready"`
}

// Pooled adds the attributes of a template's or a checkpoint's pool to its own.
func Pooled(own Attributes) Attributes {
	return With(own, Attributes{
		"warm":       Number("How many VMs the cluster keeps restored and frozen for it."),
		"warm_ready": Number("How many of those are waiting now."),
	})
}
