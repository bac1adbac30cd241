// Package e2b tests the E2B-compatible API, with E2B's published SDKs and a real hostd.
package e2b
