// Package commands tests the cairn command, as a user runs it against a real hostd.
package commands
