// Package continuation tests, with the real hostd and real VMs, that a restored
// or forked guest does not repeat a write. Effects are counted by the server
// that plays upstream, never by the ledger.
//
// The guest's client is the program in agent/, which `make test` builds. The
// tests tagged long use the clients of a Debian image instead.
package continuation
