package guest

// A VM's disk holds the root filesystem, of disk_mib, and then ModulesBytes for
// a second one with the kernel's modules. So the modules travel with every
// snapshot of that kernel, and are stored once and read only when they are used.
//
// A disk of whole MiB, as the first release made them, has only the root
// filesystem. The odd page in ModulesBytes tells the two apart, and snapshots
// hold both kinds, so it can never change.
const ModulesBytes = 1<<30 + 4096

// RootBytes returns how much of a disk of that size is its root filesystem.
func RootBytes(disk int64) int64 {
	if disk%(1<<20) == 0 {
		return disk
	}
	return disk - ModulesBytes
}
