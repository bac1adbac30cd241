package web

import "bytes"

// eventStream is the media type of server-sent events.
const eventStream = "text/event-stream"

// eventField returns the values of a field in one event.
func eventField(event []byte, name string) (values [][]byte) {
	for line := range bytes.Lines(event) {
		if field, value, _ := bytes.Cut(bytes.TrimRight(line, "\r\n"), []byte{':'}); string(field) == name {
			values = append(values, bytes.TrimPrefix(value, []byte{' '}))
		}
	}
	return values
}

func eventData(event []byte) []byte { return bytes.Join(eventField(event, "data"), []byte{'\n'}) }

func newEvent(data []byte) []byte {
	data = bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte("\ndata: "))
	return append(append([]byte("event: message\ndata: "), data...), "\n\n"...)
}

// withoutResumption takes from whole events the fields that a client resumes by.
func withoutResumption(events []byte) (kept []byte) {
	for line := range bytes.Lines(events) {
		if !bytes.HasPrefix(line, []byte("id:")) && !bytes.HasPrefix(line, []byte("retry:")) {
			kept = append(kept, line...)
		}
	}
	return kept
}
