package cli

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestARecordedRequestCannotControlTheTerminalOrPassForAnAnswer(t *testing.T) {
	const hostile = "\x1b[2J\r\u009b\u202e\xff\nAnswer:"
	var out bytes.Buffer
	err := (&app{out: &out}).showAction(&api.Action{Method: "POST"}, &api.ActionContent{
		Request: &api.RecordedRequest{
			Query: hostile, Header: map[string][]string{hostile: {hostile}}, Body: []byte("first\r\n" + hostile + "\x00binary"), BodyBytes: 99, Partial: true,
		},
		Response: &api.Response{Status: 201, Body: bytes.Repeat([]byte("x"), maxShownBodyBytes+3)},
	})
	got := out.String()
	if err != nil || strings.ContainsAny(got, "\x00\x1b\r\u009b\u202e") || !utf8.ValidString(got) || strings.Count(got, "\nAnswer:") != 1 {
		t.Errorf("got %.600q, %v", got, err)
	}
	for _, want := range []string{"in part (its body had 99 bytes)", "\n  first\n  \\x1b[2J", "last 7 bytes", "Answer:\n  201\n", "last 3 bytes"} {
		if !strings.Contains(got, want) {
			t.Errorf("%.600q lacks %q", got, want)
		}
	}
}

func TestIgnoreIsSuggestedOnlyWhereItWouldMakeAMatch(t *testing.T) {
	fields := []string{"body.a", "query.b"}
	for d, want := range map[*api.Difference]bool{
		{Fields: fields}: true, {Fields: fields, MoreFields: 1}: false, {Fields: fields, Parts: []string{"body"}}: false, {}: false, nil: false,
	} {
		got := strings.Join(differenceLines(api.Hold{Nearest: d}), "\n")
		if strings.Contains(got, "ignore") != want || want && !strings.HasSuffix(got, `ignore = ["body.a", "query.b"]`) {
			t.Errorf("%+v: got %q", d, got)
		}
	}
}
