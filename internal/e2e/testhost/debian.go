package testhost

import "testing"

const debianPackages = "python3,python3-requests,python3-pip,python3-venv,curl,git,ca-certificates"

// Debian returns the path of a root filesystem tar of Debian with Python, pip,
// venv, requests, curl and git. The first call on a machine makes it, in about
// a minute, and keeps it in the assets directory.
func Debian(t testing.TB) string {
	t.Helper()
	return debianWith(t, "debian", debianPackages)
}
