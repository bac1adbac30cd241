// Package e2e holds the suites that start a hostd, one in each directory. They
// share the harness in testhost, and need root.
package e2e
