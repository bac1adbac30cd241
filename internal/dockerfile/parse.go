package dockerfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	maxBytes        = 256 << 10
	maxInstructions = 1000
)

// Read returns a Dockerfile as it would be had it been saved with LF and no byte-order mark.
func Read(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		return "", fmt.Errorf("the Dockerfile is larger than the limit of %d KiB: move its scripts into the context", maxBytes>>10)
	case slices.Contains(data, 0):
		return "", errors.New("the Dockerfile holds a NUL byte: save it as UTF-8")
	case slices.Contains(data, '\r') && !slices.Contains(data, '\n'):
		return "", errors.New("the Dockerfile's lines end in CR alone: save it with LF or CRLF")
	}
	return api.UnixText(string(data)), nil
}

// An instruction is one of a Dockerfile's, with what BuildKit made of it.
type instruction struct {
	*parser.Node
	parsed any
}

func (i instruction) failed(err error) error {
	return fmt.Errorf("%s: %w", place(i.StartLine, i.Original), err)
}

// A section is a FROM and what follows it.
type section struct {
	from instruction
	*instructions.Stage
	body []instruction
}

// document is a parsed Dockerfile.
type document struct {
	escape rune
	// preamble is the ARGs before the first FROM.
	preamble []instruction
	sections []*section
}

func parse(text string) (*document, error) {
	if frontend, _, at, found := parser.DetectSyntax([]byte(text)); found && !strings.Contains(frontend, "docker/dockerfile") {
		return nil, fmt.Errorf("%s: only the syntax of docker/dockerfile is supported", place(firstLine(at), "# syntax="+frontend))
	}
	tree, err := parser.Parse(strings.NewReader(text))
	if located, ok := errors.AsType[*parser.LocationError](err); ok {
		return nil, fmt.Errorf("line %d of the Dockerfile: %w", firstLine(slices.Concat(located.Locations...)), err)
	} else if err != nil {
		return nil, err
	}
	d := &document{escape: tree.EscapeToken}
	for n, node := range tree.AST.Children {
		i := instruction{Node: node}
		if n == maxInstructions {
			return nil, i.failed(fmt.Errorf("a Dockerfile can have %d instructions: join some", maxInstructions))
		}
		if err := d.add(i); err != nil {
			return nil, i.failed(err)
		}
	}
	if len(d.sections) == 0 {
		return nil, errors.New("the Dockerfile has no FROM")
	}
	return d, nil
}

func firstLine(ranges []parser.Range) int {
	if len(ranges) == 0 {
		return 1
	}
	return max(1, ranges[0].Start.Line)
}

func (d *document) add(i instruction) (err error) {
	if !utf8.ValidString(i.Original) || slices.ContainsFunc(i.Heredocs, func(h parser.Heredoc) bool { return !utf8.ValidString(h.Content) }) {
		return errors.New("it is not UTF-8: save the Dockerfile as that")
	}
	if i.parsed, err = instructions.ParseInstruction(i.Node); err != nil {
		return err
	}
	_, isArg := i.parsed.(*instructions.ArgCommand)
	switch stage, isFrom := i.parsed.(*instructions.Stage); {
	case isFrom:
		d.sections = append(d.sections, &section{from: i, Stage: stage})
	case len(d.sections) > 0:
		last := d.sections[len(d.sections)-1]
		last.body = append(last.body, i)
	case isArg:
		d.preamble = append(d.preamble, i)
	default:
		return errors.New("only ARG can come before the first FROM")
	}
	return nil
}

// find returns the number of the last section before limit that has this name, or -1.
func (d *document) find(name string, limit int) int {
	for n, s := range slices.Backward(d.sections[:limit]) {
		if s.Name != "" && strings.EqualFold(s.Name, name) {
			return n
		}
	}
	return -1
}

// supportedFlags is keyed by instruction. One that is not here takes any that BuildKit knows.
var supportedFlags = map[string][]string{
	"run":  {"--mount"},
	"copy": {"--from", "--chown", "--chmod", "--link"},
	"add":  {"--chown", "--chmod", "--link"},
}

func (i instruction) checkFlags() error {
	supported, limited := supportedFlags[strings.ToLower(i.Value)]
	for _, flag := range i.Flags {
		if name, _, _ := strings.Cut(flag, "="); limited && !slices.Contains(supported, name) {
			return fmt.Errorf("%s %s is not supported: write the step without it", strings.ToUpper(i.Value), name)
		}
	}
	return nil
}
