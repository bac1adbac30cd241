// Package gitpush reads a push over git's smart HTTP protocol, and the server's
// report on it. gitprotocol-pack(5) describes both.
package gitpush

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

const (
	// Path ends the path to which a push is sent.
	Path = "/git-receive-pack"
	// ReportType is the media type of its answer.
	ReportType = "application/x-git-receive-pack-result"

	// maxLines bounds the memory that a push can take beyond its own bytes.
	maxLines = 100_000
)

// Push is a request to update refs.
type Push struct {
	Updates []Update

	capabilities, options []string
}

// Update moves a ref from the object Old to New. All zeros stands for no object.
type Update struct {
	Ref, Old, New string
	// FastForward is true if the push's own commits lead from New back to Old.
	FastForward bool
}

var updateLine = regexp.MustCompile(`^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) (\S+)$`)

// Parse returns nil unless body is a push of at least one ref. It reads no further
// than the pack's commits, and the caller must bound what comes before them.
func Parse(body io.Reader) *Push {
	rest, p := bufio.NewReader(body), &Push{}
	lines, whole := readSection(rest)
	// The other lines name shallow commits, or make up a signed push's certificate.
	for _, line := range lines {
		line, capabilities, _ := strings.Cut(line, "\x00")
		if p.capabilities == nil && capabilities != "" {
			p.capabilities = strings.Fields(capabilities)
		}
		if m := updateLine.FindStringSubmatch(line); m != nil {
			p.Updates = append(p.Updates, Update{Old: m[1], New: m[2], Ref: m[3]})
		}
	}
	if whole && p.has("push-options") {
		p.options, whole = readSection(rest)
	}
	if !whole || len(p.Updates) == 0 {
		return nil
	}
	commits := readCommits(rest, len(p.Updates[0].New))
	for i, u := range p.Updates {
		p.Updates[i].FastForward = commits.leadsTo(u.New, u.Old)
	}
	return p
}

// readSection returns the lines before the next flush packet, and whether there was one.
func readSection(r io.Reader) (lines []string, whole bool) {
	for packets := pktline.NewScanner(r); len(lines) < maxLines && packets.Scan(); {
		if len(packets.Bytes()) == 0 {
			return lines, true
		}
		lines = append(lines, strings.TrimSuffix(string(packets.Bytes()), "\n"))
	}
	return lines, false
}

func (p *Push) has(capability string) bool { return slices.Contains(p.capabilities, capability) }

// Refs returns the names of the refs, in the push's order.
func (p *Push) Refs() []string {
	refs := make([]string, len(p.Updates))
	for i, u := range p.Updates {
		refs[i] = u.Ref
	}
	return refs
}

// Intent is equal for pushes that ask for the same, and can read the same report.
func (p *Push) Intent() []byte {
	intent := fmt.Appendf(nil, "%q", p.options)
	for _, capability := range []string{"atomic", "report-status", "report-status-v2", sideBand} {
		intent = fmt.Appendln(intent, p.has(capability))
	}
	for _, u := range p.Updates {
		intent = fmt.Appendln(intent, u.Old, u.New, u.Ref)
	}
	return intent
}
