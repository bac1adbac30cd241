package segment

import (
	"bytes"
	"io"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

func TestASegmentOpensWholeOrNotAtAll(t *testing.T) {
	key, err := keyring.Load(filepath.Join(t.TempDir(), "key"), true)
	if err != nil {
		t.Fatal(err)
	}
	data := Encode(key, "name", []Action{{"a", []byte("a secret path"), nil, []byte("content")}, {"b", []byte("second"), []byte("answer"), nil}})
	read := func(name string, data []byte) ([]Entry, error) {
		return ReadTable(key, name, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	}
	entries, err := read("name", data)
	if err != nil || len(entries) != 2 || entries[1].ID != "b" || string(entries[1].Record) != "second" || string(data[entries[1].AnswerAt:]) != "answer" {
		t.Fatalf("got %+v, %v", entries, err)
	}
	if got := data[entries[0].AnswerAt:][:entries[0].ContentSize]; string(got) != "content" {
		t.Errorf("the first content is %q", got)
	}
	if bytes.Contains(data, []byte("secret")) {
		t.Error("a record is stored in the clear")
	}
	if _, err := read("other", data); err == nil {
		t.Error("it opened under another name")
	}
	for i := range data {
		if _, err := read("name", data[:i]); err == nil {
			t.Errorf("it opened when cut to %d bytes", i)
		}
	}
	for i := range entries[0].AnswerAt {
		changed := bytes.Clone(data)
		changed[i]++
		if _, err := read("name", changed); err == nil {
			t.Errorf("it opened with byte %d changed", i)
		}
	}
}
