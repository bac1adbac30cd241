// Package jsontree reads JSON without losing what encoding/json would: the
// digits of large numbers, repeated members, the case of names, invalid UTF-8,
// and where each value lies in the text.
package jsontree

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxNodes bounds the memory that one document can take.
const MaxNodes = 200_000

// Kind is the type of a value.
type Kind byte

// The kinds. A Literal is a number, true, false or null.
const (
	Object  Kind = '{'
	Array   Kind = '['
	String  Kind = '"'
	Literal Kind = '0'
)

// Node is a value. Its methods accept a nil Node, which stands for one that is
// absent.
type Node struct {
	Kind Kind
	// Name is the value's name in its object, if it is in one.
	Name string
	// Raw is the value as it was written, and Offset where.
	Raw      []byte
	Offset   int
	Children []*Node
}

// Parse returns nil unless data is one JSON value, after an optional byte-order
// mark, with at most MaxNodes values in it.
func Parse(data []byte) *Node {
	text := bytes.TrimPrefix(data, []byte("\ufeff"))
	if !json.Valid(text) {
		return nil
	}
	p := parser{data: data, at: len(data) - len(text)}
	return p.value()
}

// parser walks text that is known to be valid, and not too deep.
type parser struct {
	data      []byte
	at, nodes int
}

func (p *parser) skip() byte {
	for strings.IndexByte(" \t\r\n,:", p.data[p.at]) >= 0 {
		p.at++
	}
	return p.data[p.at]
}

func (p *parser) value() *Node {
	p.nodes++
	if p.nodes > MaxNodes {
		return nil
	}
	n := &Node{Kind: Kind(p.skip()), Offset: p.at}
	switch n.Kind {
	case Object, Array:
		for p.at++; p.skip() != '}' && p.skip() != ']'; {
			name := ""
			if n.Kind == Object {
				name = unquote(p.quoted())
			}
			child := p.value()
			if child == nil {
				return nil
			}
			child.Name = name
			n.Children = append(n.Children, child)
		}
		p.at++
	case String:
		p.quoted()
	default:
		n.Kind = Literal
		for p.at < len(p.data) && strings.IndexByte(" \t\r\n,]}", p.data[p.at]) < 0 {
			p.at++
		}
	}
	n.Raw = p.data[n.Offset:p.at]
	return n
}

func (p *parser) quoted() []byte {
	start := p.at
	for p.at++; p.data[p.at] != '"'; p.at++ {
		if p.data[p.at] == '\\' {
			p.at++
		}
	}
	p.at++
	return p.data[start:p.at]
}

// unquote gives different results for different strings. One that is not valid
// Unicode is kept as written, behind a byte that no valid one can hold.
func unquote(raw []byte) string {
	if !utf8.Valid(raw) {
		return "\xff" + string(raw)
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	var text string
	_ = json.Unmarshal(raw, &text) // the document is valid
	if strings.ContainsRune(text, utf8.RuneError) {
		return "\xff" + string(raw)
	}
	return text
}

// Text returns a string's content, or any other value as it was written.
func (n *Node) Text() string {
	switch {
	case n == nil:
		return ""
	case n.Kind == String:
		return unquote(n.Raw)
	}
	return string(n.Raw)
}

// Is reports whether n is present and of a kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind == kind }

// Get follows names down through objects. A name that occurs twice counts as
// absent, since parsers disagree on which to take.
func (n *Node) Get(names ...string) *Node {
	for _, name := range names {
		if !n.Is(Object) {
			return nil
		}
		named := func(c *Node) bool { return c.Name == name }
		i := slices.IndexFunc(n.Children, named)
		if i < 0 || slices.ContainsFunc(n.Children[i+1:], named) {
			return nil
		}
		n = n.Children[i]
	}
	return n
}

// At is Get, but a step that is a number also leads into an array.
func (n *Node) At(steps ...string) *Node {
	for _, step := range steps {
		if i, err := strconv.Atoi(step); err == nil && n.Is(Array) && i >= 0 && i < len(n.Children) {
			n = n.Children[i]
		} else {
			n = n.Get(step)
		}
	}
	return n
}

// Only reports whether n is an object with no members but these, each at most once.
func (n *Node) Only(names ...string) bool {
	return n.Is(Object) && len(n.Children) <= len(names) &&
		!slices.ContainsFunc(n.Children, func(c *Node) bool { return !slices.Contains(names, c.Name) || n.Get(c.Name) == nil })
}

// Each returns the elements of an array, or else n alone.
func (n *Node) Each() []*Node {
	if n.Is(Array) {
		return n.Children
	}
	return []*Node{n}
}

// RPCID returns the id of a JSON-RPC 2.0 message, or nil.
func (n *Node) RPCID() *Node {
	if n.Get("jsonrpc").Text() != "2.0" {
		return nil
	}
	return n.Get("id")
}
