package dockerfile

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"
)

// maxExpanded bounds the bytes that all of a Dockerfile's variables stand for.
// Without it, a few lines that double a variable would fill the host's memory.
const maxExpanded = 1 << 20

// Replacing every match multiplies a value's length, so what replaces it must be short and plain.
const replaceAllStart = `\$\{(?:[\pL\pN_]+|.)//`

var (
	replaceAll      = regexp.MustCompile(replaceAllStart)
	plainReplaceAll = regexp.MustCompile(replaceAllStart + `[^$"'{}]{0,31}[^$"'{}\\\x60]\}`)
)

// scope is a shell.EnvGetter that counts what it gives out.
type scope struct {
	variables map[string]string
	spent     *int
}

func (s scope) Keys() []string { return slices.Collect(maps.Keys(s.variables)) }

func (s scope) Get(name string) (string, bool) {
	value, set := s.variables[name]
	*s.spent += len(value)
	if *s.spent > maxExpanded {
		return "", false
	}
	return value, set
}

// expander replaces variables and removes quotes, as in most instructions' arguments.
func (p *planner) expander(variables map[string]string) instructions.SingleWordExpander {
	return p.expanderWith(shell.NewLex(p.escape), variables)
}

// heredocExpander leaves quotes as they are.
func (p *planner) heredocExpander(variables map[string]string) instructions.SingleWordExpander {
	lexer := shell.NewLex('\\')
	lexer.SkipProcessQuotes = true
	return p.expanderWith(lexer, variables)
}

func (p *planner) expanderWith(lexer *shell.Lex, variables map[string]string) instructions.SingleWordExpander {
	return func(word string) (string, error) {
		if len(replaceAll.FindAllStringIndex(word, -1)) != len(plainReplaceAll.FindAllStringIndex(word, -1)) {
			return "", errors.New("in ${NAME//OLD/NEW}, OLD/NEW can have 32 characters, and no variable or quote")
		}
		p.usedVariable = p.usedVariable || strings.Contains(word, "$")
		result, _, err := lexer.ProcessWord(word, scope{variables, &p.expanded})
		if p.expanded > maxExpanded {
			return "", fmt.Errorf("the Dockerfile's variables expand to more than the limit of %d KiB", maxExpanded>>10)
		}
		return result, err
	}
}

// declare follows an ARG. An argument with no value of its own takes the one in inherited.
func (p *planner) declare(c *instructions.ArgCommand, variables, inherited map[string]string) (err error) {
	for _, arg := range c.Args {
		value, set := p.Args[arg.Key]
		switch {
		case set:
		case arg.Value == nil:
			value, set = inherited[arg.Key]
		default:
			if value, err = p.expander(variables)(*arg.Value); err != nil {
				return err
			}
			set = true
		}
		if set {
			variables[arg.Key] = value
		}
	}
	return nil
}
