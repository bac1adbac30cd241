// Package sessions tests idle pause, expiry, lineage and repair on real VMs.
package sessions
