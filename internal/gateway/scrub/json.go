package scrub

import "bytes"

const space = " \t\r\n"

// members returns a copy of data without the values of JSON members that are credentials.
// It goes from colon to colon, and so takes what no parser would: JSON that is cut short,
// among other text, or in a string of other JSON.
func members(data []byte) []byte {
	clean, copied := make([]byte, 0, len(data)), 0
	for at := 0; ; {
		colon := bytes.IndexByte(data[at:], ':')
		if colon < 0 {
			return append(clean, data[copied:]...)
		}
		name, quote := lastName(data[at : at+colon])
		at += colon + 1
		if len(name) == 0 || !secretInBody(string(name)) {
			continue
		}
		value := bytes.TrimLeft(data[at:], space)
		if size := valueSize(value, quote); size > 0 {
			start := len(data) - len(value)
			clean = append(append(clean, data[copied:start]...), quote+Removed+quote...)
			at, copied = start+size, start+size
		}
	}
}

// lastName returns the quoted name that ends text, or as much of it as text has.
// Its quote is escaped if this is JSON in a string.
func lastName(text []byte) (name []byte, quote string) {
	text, quoted := bytes.CutSuffix(bytes.TrimRight(text, space), []byte(`"`))
	if !quoted {
		return nil, ""
	}
	name = text[bytes.LastIndexByte(text, '"')+1:]
	if bytes.HasSuffix(name, []byte(`\`)) {
		return name, `\"`
	}
	return name, `"`
}

// valueSize measures the string, number, object or array that begins data. It is 0 for anything else.
func valueSize(data []byte, quote string) (size int) {
	for depth := 0; size < len(data); {
		switch c := data[size]; {
		case bytes.HasPrefix(data[size:], []byte(quote)):
			size += stringSize(data[size:], len(quote))
		case c == '{' || c == '[':
			depth, size = depth+1, size+1
		case depth == 0:
			return len(data) - len(bytes.TrimLeft(data, "-.0123456789"))
		case c == '}' || c == ']':
			depth, size = depth-1, size+1
		default:
			size++
		}
		if depth == 0 {
			break
		}
	}
	return size
}

// stringSize measures the string that begins data. In it, a backslash is as wide as its quotes.
func stringSize(data []byte, quoteWidth int) int {
	backslashes := 0
	for at := quoteWidth; at < len(data); at++ {
		switch {
		case data[at] == '\\':
			backslashes++
		case data[at] == '"' && backslashes%(2*quoteWidth) == quoteWidth-1:
			return at + 1
		default:
			backslashes = 0
		}
	}
	return len(data)
}
