package guest

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestOutputIsFramedWholeAndFalseSizesAreRefused(t *testing.T) {
	sent := Output{NextOffset: 5, ExitCode: new(3), Chunks: []Chunk{{Stream: api.Stdout, Data: []byte("\n\x00\n")}, {Stream: api.Stderr, Data: []byte("{\xff")}}}
	var frame bytes.Buffer
	if err := WriteOutput(&frame, sent); err != nil {
		t.Fatal(err)
	}
	if got, err := parseOutput(frame.Bytes()); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, head := range []string{``, `{"sizes":[1]}`, `{"chunks":[{}],"sizes":[-1]}`, `{"chunks":[{}],"sizes":[4]}`} {
		if got, err := parseOutput([]byte(head + "\nabc")); err == nil {
			t.Errorf("%s was read as %+v", head, got)
		}
	}
}
