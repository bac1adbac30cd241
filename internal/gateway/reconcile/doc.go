// Package reconcile settles a write that is in doubt by asking its service.
//
// When a write is claimed, [Prepare] fills in its route's lookup, and the ledger seals
// that with the action. One host runs [Job] for the cluster. It needs nothing of the
// session, which may be suspended or gone, and keeps nothing that it could not read again.
//
// A wrong "happened" loses a write, and a wrong "did not happen" repeats one. So an answer
// counts only if it is plainly one or the other, and comes from the account that was written to.
//
// # Absence
//
// A write can land after its sender has given up, so absent_after is counted from when the
// job learns that the action has no sender, and must have passed before the lookup begins.
// That takes only this process's monotonic clock. A resend changes the action, which fails
// the commit and starts the count again. So does a new runner, which errs on the safe side.
package reconcile
