// Package drills tests `cairn drill` on real VMs.
package drills
