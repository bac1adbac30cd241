// Package console tests the console on a real hostd, over HTTP and in Chromium.
//
// With CAIRN_TEST_SCREENSHOTS=DIR, the browser saves each page there, in both themes and at both widths.
package console
