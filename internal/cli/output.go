package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// printable escapes all that a terminal would act on or a table would trip
// over, since much of what is shown was chosen by a guest.
func printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

func (a *app) printJSON(value any) error { return a.encodeJSON(value, "  ") }

// encodeJSON also escapes the controls that JSON allows and a terminal acts on.
func (a *app) encodeJSON(value any, indent string) error {
	var text, safe strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range text.String() {
		if r == '\n' || strconv.IsGraphic(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := fmt.Fprint(a.out, safe.String())
	return err
}

// report prints one sentence about an object, or with --json the object.
func (a *app) report(object any, format string, args ...any) error {
	if a.json {
		return a.printJSON(object)
	}
	return a.say(format, args...)
}

// say prints one line, except with --json.
func (a *app) say(format string, args ...any) error {
	if a.json {
		return nil
	}
	_, err := fmt.Fprintln(a.out, printable(fmt.Sprintf(format, args...)))
	return err
}

// table is how to list objects of one type.
type table[T any] struct {
	headings []string
	row      func(T) []string
}

// print writes the table, or with --json an array.
func (t table[T]) print(a *app, items []T) error {
	if a.json {
		return a.printJSON(items)
	}
	rows := [][]string{t.headings}
	for _, item := range items {
		rows = append(rows, t.row(item))
	}
	return a.align(rows)
}

func (a *app) align(rows [][]string) error {
	w := tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	return w.Flush()
}

// show prints every field of an object, one to a line, named as in its JSON.
func (a *app) show(object any) error {
	if a.json {
		return a.printJSON(object)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(object); err != nil {
		return err
	}
	rows, err := flatten("", text.Bytes())
	if err != nil {
		return err
	}
	return a.align(rows)
}

// flatten reads tokens, since a map would lose the order of the fields.
func flatten(at string, value []byte) (rows [][]string, err error) {
	isObject := bytes.HasPrefix(value, []byte("{"))
	if !isObject && !bytes.HasPrefix(value, []byte("[{")) {
		text := string(value)
		_ = json.Unmarshal(value, &text) // only a string has quotes to lose
		if strings.HasSuffix(at, ".detail") && text != "" {
			return detailRows(at, text), nil
		}
		return [][]string{{at, text}}, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for i := 0; decoder.More(); i++ {
		name := fmt.Sprintf("%s[%d]", at, i)
		if isObject {
			key, err := decoder.Token()
			if err != nil {
				return nil, err
			}
			name = strings.TrimPrefix(fmt.Sprintf("%s.%s", at, key), ".")
		}
		var member json.RawMessage
		if err := decoder.Decode(&member); err != nil {
			return nil, err
		}
		nested, err := flatten(name, member)
		if err != nil {
			return nil, err
		}
		rows = append(rows, nested...)
	}
	return rows, nil
}

// detailRows gives each line of an explanation a row. All are in the column of
// values, so a guest's console cannot pass for a field.
func detailRows(name, text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		rows = append(rows, []string{name, cmp.Or(plainLine(line), " ")})
		name = " "
	}
	return rows
}

// plainLine drops a line's ending, and turns its tabs into spaces.
func plainLine(line string) string {
	return strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "  ")
}

// when formats a time for a table, in the local zone.
func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func number[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
