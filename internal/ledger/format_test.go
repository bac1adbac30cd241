package ledger

import (
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
)

func TestRecordsAreRewrittenByteForByte(t *testing.T) {
	const at = `"2026-01-02T03:04:05Z"`
	const word = `{"happened":true,"by":"me","at":` + at + `,"reason":"r"}`
	for data, into := range map[string]any{
		`{"id":"a","state":"done","ledger_id":"l","family_id":"f","session_id":"s","execution_id":"e","method":"POST","origin":"o",` +
			`"path":"/","lane":"n","operation":"op","key":"k","status":200,"detail":"d","created_at":` + at + `,"finished_at":` + at +
			`,"resolution":` + word + `,"earlier_resolutions":[` + word + `],"corrected_by":"b","corrects":"c","release":{"by":"me","at":` + at +
			`},"project":"p","seq":1,"epoch":1,"fingerprint":"x","answered":true}`: new(record),
		`{"session_id":"s","by":"me","at":` + at + `,"reason":"r","actions":"AAEB"}`: new(waiver),
		`{"active":true,"by":"me","at":` + at + `,"generation":"g"}`:                 new(quarantine),
		`{"id":"f","project":"p","ledger_id":"l","retention":"1h"}`:                  new(family),
	} {
		want := `{"format":1,"data":` + data + `}`
		check(decode(&mvccpb.KeyValue{Value: []byte(want)}, into))
		if got := string(put("key", into).ValueBytes()); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
