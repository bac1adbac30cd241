package catalog

import (
	"bytes"
	"encoding/json"
	"errors"
)

// keepUnknown returns what to store for a record that has been changed, so that
// an older hostd does not erase what a newer one wrote. stored is the record's
// data in etcd, and known is the part of that which this hostd understood.
//
// A field that was not changed keeps its stored bytes, with all that is nested in
// it. One that was changed is replaced whole, since the rest described its old value.
func keepUnknown(stored, known json.RawMessage, changed any) (any, error) {
	if bytes.Equal(stored, known) {
		return changed, nil
	}
	data, err := json.Marshal(changed)
	var all, before, after map[string]json.RawMessage
	if err := errors.Join(err, json.Unmarshal(stored, &all), json.Unmarshal(known, &before), json.Unmarshal(data, &after)); err != nil {
		return nil, err
	}
	for name, value := range all {
		if bytes.Equal(before[name], after[name]) {
			after[name] = value
		}
	}
	return after, nil
}
