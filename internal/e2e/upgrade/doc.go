// Package upgrade tests Cairn's two promises: what was written against a
// release keeps working, and what a release stored opens whole.
//
// Each release in releases.txt is built from git's history, and is asked what it
// offers, so no list of routes, flags or fields is kept by hand.
package upgrade
