package api

import "testing"

func TestUnixTextUndoesWhatWindowsAddsAndNothingElse(t *testing.T) {
	for text, want := range map[string]string{
		"mkdir /a\r\n\r\ncd /a\r\n": "mkdir /a\n\ncd /a\n",
		"\ufeffone\r\ntwo\n":        "one\ntwo\n",
		"as $(cat) leaves it\r":     "as $(cat) leaves it",
		"s/\r//":                    "s/\r//",
		`printf 'a\r\n'`:            `printf 'a\r\n'`,
		"\r":                        "\r",
		"\r\n":                      "\r\n",
	} {
		if got := UnixText(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
