package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxResponsesFile leaves room for base64 within one request to hostd.
const maxResponsesFile = 1 << 20

func (a *app) readDrillResponses(ctx context.Context, path string) ([]api.DrillResponse, error) {
	text, err := a.readFile(ctx, path, maxResponsesFile+1)
	if err != nil {
		return nil, err
	}
	if len(text) > maxResponsesFile {
		return nil, fmt.Errorf("it is longer than %d bytes", maxResponsesFile)
	}
	return parseDrillResponses(text)
}

// responsesFile is read token by token, since only that gives each fault its line.
type responsesFile struct {
	text []byte
	*json.Decoder
}

// parseDrillResponses reads a JSON list of responses, or a single one.
func parseDrillResponses(text []byte) (responses []api.DrillResponse, err error) {
	// Windows PowerShell writes UTF-16.
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return nil, err
	}
	f := responsesFile{text: text, Decoder: json.NewDecoder(bytes.NewReader(text))}
	if err := f.checkSyntax(); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		_, _ = f.Token() // the syntax has been checked
	}
	for f.More() {
		r, err := f.response()
		if err != nil {
			return nil, err
		}
		responses = append(responses, r)
	}
	return responses, nil
}

const responseExample = `{"method": "POST", "path": "/v1/charges", "body": {"id": "ch_1"}}`

func (f responsesFile) errorAt(offset int64, format string, args ...any) error {
	before := strings.ReplaceAll(string(f.text[:offset]), "\r\n", "\n")
	return fmt.Errorf("line %d: %s", 1+strings.Count(before, "\n")+strings.Count(before, "\r"), fmt.Sprintf(format, args...))
}

func (f responsesFile) checkSyntax() error {
	if len(bytes.TrimSpace(f.text)) == 0 {
		return errors.New("it is empty: write a list such as [" + responseExample + "]")
	}
	for at := 0; at < len(f.text); {
		r, size := utf8.DecodeRune(f.text[at:])
		if r == utf8.RuneError && size == 1 || r == 0 {
			return f.errorAt(int64(at), "this is not UTF-8 text: save the file as UTF-8")
		}
		at += size
	}
	err := json.Unmarshal(f.text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return f.errorAt(max(syntax.Offset-1, 0), "%v: the file is JSON, with straight double quotes, no comments and no comma after a last item", err)
	}
	return err
}

// members calls take for each member of the object that comes next.
func (f responsesFile) members(example string, take func(name string, at int64) error) error {
	if token, _ := f.Token(); token != json.Delim('{') {
		return f.errorAt(f.InputOffset(), "expected an object such as %s", example)
	}
	for seen := map[string]bool{}; f.More(); {
		token, _ := f.Token() // it can only be a name
		name, at := fmt.Sprint(token), f.InputOffset()
		if seen[strings.ToLower(name)] {
			return f.errorAt(at, "%q is given twice", name)
		}
		seen[strings.ToLower(name)] = true
		if err := take(name, at); err != nil {
			return err
		}
	}
	_, err := f.Token()
	return err
}

func (f responsesFile) response() (api.DrillResponse, error) {
	header := http.Header{}
	r := api.DrillResponse{Response: api.Response{Status: http.StatusOK, Header: header}}
	places, contentType := map[string]int64{}, ""
	err := f.members(responseExample, func(name string, at int64) (err error) {
		places[name] = at
		switch name {
		case "method":
			r.Method, err = f.word(name, at)
		case "host":
			r.Host, err = f.word(name, at)
		case "path":
			r.Path, err = f.word(name, at)
		case "status":
			r.Status, err = f.status(at)
		case "headers":
			err = f.members(`{"Content-Type": "text/plain"}`, func(name string, at int64) error {
				value, err := f.word(name, at)
				header.Set(name, value)
				return err
			})
		case "body":
			r.Body, contentType, err = f.body()
		case "greeting":
			var greeting []byte
			greeting, _, err = f.body()
			r.Greeting = string(greeting)
		default:
			err = f.errorAt(at, "a response has no %q: it takes method, host, path, status, headers, body and greeting", name)
		}
		return err
	})
	if err != nil {
		return r, err
	}
	if header.Get("Content-Type") == "" && contentType != "" {
		header.Set("Content-Type", contentType)
	}
	for _, name := range []string{"method", "path"} {
		if places[name] == 0 {
			return r, f.errorAt(f.InputOffset(), "the response that ends here has no %q", name)
		}
	}
	if err := r.Validate(); err != nil {
		fault := api.ToProblem(err).Fields[0]
		fault.Path = strings.Replace(strings.TrimPrefix(fault.Path, "response."), "header", "headers", 1)
		name, _, _ := strings.Cut(fault.Path, "[")
		return r, f.errorAt(places[name], "%s: %s", fault.Path, fault.Message)
	}
	return r, nil
}

// word reads a string or a number, as text.
func (f responsesFile) word(name string, at int64) (string, error) {
	f.UseNumber()
	switch token, _ := f.Token(); value := token.(type) {
	case string:
		return strings.TrimSpace(value), nil
	case json.Number:
		return value.String(), nil
	}
	return "", f.errorAt(at, "%q takes one value, in double quotes", name)
}

func (f responsesFile) status(at int64) (int, error) {
	text, _ := f.word("status", at) // the message below says more
	status, err := strconv.Atoi(text)
	if err != nil {
		return 0, f.errorAt(at, "status takes a whole number, such as 201")
	}
	return status, nil
}

// body returns a string's text, or any other value as JSON.
func (f responsesFile) body() (body []byte, contentType string, err error) {
	var raw json.RawMessage
	if err := f.Decode(&raw); err != nil {
		return nil, "", err
	}
	if raw[0] != '"' {
		var compact bytes.Buffer
		err := json.Compact(&compact, raw)
		return compact.Bytes(), "application/json", err
	}
	var text string
	if err := json.Unmarshal(raw, &text); err != nil || text == "" {
		return nil, "", err
	}
	if json.Valid([]byte(text)) {
		return []byte(text), "application/json", nil
	}
	return []byte(text), "text/plain; charset=utf-8", nil
}
