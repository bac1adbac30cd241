// Package troubles tests guests, VMMs and pagers that hang or run out of
// something, on a hostd whose waits for a hang are short.
package troubles
