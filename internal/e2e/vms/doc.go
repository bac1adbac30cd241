// Package vms is the tests that every driver must pass. They drive the real
// hostd and real VMs, on the driver that $CAIRN_TEST_VMM names.
package vms
