// Package redact takes a secret out of an answer that echoes it.
//
// Each occurrence becomes as many asterisks, so lengths and offsets stay true.
// It guards against a careless service, not against one that means to leak.
package redact

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// minLength leaves alone a secret so short that it would occur by chance.
const minLength = 6

// Secrets holds the texts to remove. Nil removes nothing.
type Secrets []*needle

// New returns each secret as it is, and as JSON and URLs spell it.
func New(secrets ...string) Secrets {
	var forms []string
	for _, secret := range secrets {
		if len(secret) >= minLength {
			quoted, _ := json.Marshal(secret) // a string always encodes
			plain := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(secret)
			forms = append(forms, secret, string(quoted[1:len(quoted)-1]), plain, strings.ReplaceAll(plain, "/", `\/`), url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	slices.Sort(forms)
	var s Secrets
	for _, form := range slices.Compact(forms) {
		s = append(s, newNeedle(form))
	}
	return s
}

func (s Secrets) mask(data []byte) {
	for _, secret := range s {
		for rest := data; ; {
			i := secret.index(rest)
			if i < 0 {
				break
			}
			copy(rest[i:], bytes.Repeat([]byte{'*'}, len(secret.text)))
			rest = rest[i+len(secret.text):]
		}
	}
}

// String returns text without the secrets.
func (s Secrets) String(text string) string {
	data := []byte(text)
	s.mask(data)
	return string(data)
}

// Header changes h in place.
func (s Secrets) Header(h http.Header) {
	for _, values := range h {
		for i, value := range values {
			values[i] = s.String(value)
		}
	}
}

// Reader returns r without the secrets. It holds back only the bytes that might
// be the start of one, so a stream of events is not delayed.
func (s Secrets) Reader(r io.Reader) io.Reader {
	if len(s) == 0 {
		return r
	}
	return &reader{secrets: s, from: r}
}

type reader struct {
	secrets Secrets
	from    io.Reader
	// buf[start:ready] can be handed on, and what follows is held back.
	buf          []byte
	start, ready int
	err          error
}

func (r *reader) Read(p []byte) (int, error) {
	for r.start == r.ready {
		if r.err != nil || len(p) == 0 {
			return 0, r.err
		}
		if r.ready < len(r.buf) {
			r.fill()
			continue
		}
		n := r.readInPlace(p)
		if n > 0 {
			return n, nil
		}
	}
	n := copy(p, r.buf[r.start:r.ready])
	r.start += n
	return n, nil
}

// readInPlace spares a copy, when nothing is held back.
func (r *reader) readInPlace(p []byte) (ready int) {
	n, err := r.from.Read(p)
	r.err = err
	ready = r.screen(p[:n])
	r.buf, r.start, r.ready = append(r.buf[:0], p[ready:n]...), 0, 0
	return ready
}

func (r *reader) fill() {
	r.buf = slices.Grow(append(r.buf[:0], r.buf[r.ready:]...), 32<<10)
	n, err := r.from.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf, r.err = r.buf[:len(r.buf)+n], err
	r.start, r.ready = 0, r.screen(r.buf)
}

// screen masks data, and returns how much of it can be handed on.
func (r *reader) screen(data []byte) (ready int) {
	r.secrets.mask(data)
	ready = len(data)
	if errors.Is(r.err, io.EOF) {
		return ready
	}
	for _, secret := range r.secrets {
		for i := max(0, len(data)-len(secret.text)+1); i < ready; i++ {
			if bytes.HasPrefix(secret.text, data[i:]) {
				ready = i
			}
		}
	}
	return ready
}
