// Package cputemplate reads Firecracker's CPU templates, and works out what a guest sees under one.
package cputemplate

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Template is a static template's name, or a custom one's JSON in a form that is the same
// for all files with one meaning. The empty one changes nothing.
type Template string

const (
	maxFile = 1 << 20
	// maxRequest is the largest body that Firecracker's API takes.
	maxRequest = 51200
)

// Load returns the template that --cpu-template names: "none", a static one, or a file.
func Load(name string) (Template, error) {
	if name == "" || strings.EqualFold(name, "none") {
		return "", nil
	}
	if t := Template(strings.ToUpper(name)); t.Static() {
		return t, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return "", fmt.Errorf("%w: give C3, T2, T2A, T2CL, T2S, none, or a custom template's JSON file", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxFile {
		return "", fmt.Errorf("%s is larger than 1 MiB: give a custom CPU template's JSON file", name)
	}
	c, err := parse(text)
	if err != nil {
		return "", fmt.Errorf("%s is not a custom CPU template for x86-64: %w", name, err)
	}
	t, err := c.template()
	if len(t) > maxRequest {
		return "", fmt.Errorf("%s comes to %d bytes, and Firecracker takes %d: leave out the registers that need no change", name, len(t), maxRequest)
	}
	return t, err
}

// Static reports whether t is one that Firecracker knows by name.
func (t Template) Static() bool {
	_, known := static[t]
	return known
}

// Name is what snapshots and hosts know t by.
func (t Template) Name() string {
	if t == "" || t.Static() {
		return string(t)
	}
	return fmt.Sprintf("custom-%.8x", sha256.Sum256([]byte(t)))
}
