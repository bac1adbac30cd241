package gitpush

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

const (
	// sideBand wraps the report in packets that each start with a band's number.
	sideBand   = "side-band-64k"
	reportBand = 1
)

// WantsReport reports whether the client asked what became of each ref.
func (p *Push) WantsReport() bool { return p.has("report-status") || p.has("report-status-v2") }

// Rejections returns "ref (reason)" for each update that the server's answer
// rejects. It fails if the answer leaves the fate of any unknown.
func (p *Push) Rejections(answer []byte) (rejections []string, _ error) {
	if p.has(sideBand) {
		answer = unwrap(answer)
	}
	lines, whole := readSection(bytes.NewReader(answer))
	if !whole {
		return nil, errors.New("it ends early")
	}
	accepted, reasons := map[string]bool{}, map[string]string{}
	for _, line := range lines {
		verdict, rest, _ := strings.Cut(line, " ")
		switch ref, reason, _ := strings.Cut(rest, " "); verdict {
		case "ok":
			accepted[ref] = true
		case "ng":
			reasons[ref] = reason
		}
	}
	// A server that could not take the pack need not go on to the refs.
	unpackFailed := len(lines) == 1 && strings.HasPrefix(lines[0], "unpack ") && lines[0] != "unpack ok"
	for _, u := range p.Updates {
		switch reason, rejected := reasons[u.Ref]; {
		case accepted[u.Ref]:
		case rejected:
			rejections = append(rejections, fmt.Sprintf("%s (%s)", u.Ref, reason))
		case unpackFailed:
			rejections = append(rejections, fmt.Sprintf("%s (%s)", u.Ref, lines[0]))
		default:
			return nil, fmt.Errorf("it leaves out %s", u.Ref)
		}
	}
	return rejections, nil
}

// unwrap drops the other bands, which carry messages for a person.
func unwrap(answer []byte) (report []byte) {
	for packets := pktline.NewScanner(bytes.NewReader(answer)); packets.Scan(); {
		if data, ok := bytes.CutPrefix(packets.Bytes(), []byte{reportBand}); ok {
			report = append(report, data...)
		}
	}
	return report
}

// Reject returns an answer that rejects every update. The first has the reason.
func (p *Push) Reject(reason string) []byte {
	lines := [][]byte{[]byte("unpack ok\n")}
	for _, u := range p.Updates {
		lines = append(lines, fmt.Appendf(nil, "ng %s %s\n", u.Ref, reason))
		reason, _, _ = strings.Cut(reason, ":")
	}
	return p.report(lines)
}

// Accept returns an answer that accepts every update.
func (p *Push) Accept() []byte {
	lines := [][]byte{[]byte("unpack ok\n")}
	for _, u := range p.Updates {
		lines = append(lines, fmt.Appendf(nil, "ok %s\n", u.Ref))
	}
	return p.report(lines)
}

func (p *Push) report(lines [][]byte) []byte {
	report := section(lines)
	if !p.has(sideBand) {
		return report
	}
	var wrapped [][]byte
	for part := range slices.Chunk(report, pktline.MaxPayloadSize-1) {
		wrapped = append(wrapped, append([]byte{reportBand}, part...))
	}
	return section(wrapped)
}

func section(packets [][]byte) []byte {
	var out bytes.Buffer
	_ = pktline.NewEncoder(&out).Encode(append(packets, pktline.Flush)...) // a ref too long for a packet cuts the report short, which git takes for a failure
	return out.Bytes()
}
