package catalog

import "bytes"

// unstored reports whether a record's snapshot is only what a live fork's capture lies over. Such a record has
// stagedFormat too. A host of 0.1.0 refuses it, and would otherwise start from that snapshot, or collect under the fork.
func unstored(record any) bool {
	switch r := record.(type) {
	case *Session:
		return r.AwaitsStore()
	case *Checkpoint:
		return r.Storing != nil
	}
	return false
}

func (e envelope) isUnstored(key []byte) bool {
	return e.Format == stagedFormat && (bytes.HasPrefix(key, []byte(kindSession.prefix())) && bytes.Contains(e.Data, []byte(`"durability":"pending"`)) ||
		bytes.HasPrefix(key, []byte(kindCheckpoint.prefix())) && bytes.Contains(e.Data, []byte(`"storing":{`)))
}
