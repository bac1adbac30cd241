// Package drill interrupts an unmodified agent, and counts its effects.
//
// A drill first runs the agent undisturbed. That baseline says how many effects
// the job has, so a reworded repeat counts as a duplicate and a deliberate second
// write does not. Then come the control, with the ledger off, and the cases. Each
// has its own session, ledger, copy of the policy and stand-in, and takes these steps:
//
//  1. Run the agent to the moment, and checkpoint it.
//  2. Let it finish, so that the checkpoint is behind the outside world.
//  3. Bring about the condition.
//  4. Roll back or fork, and let the agent finish again.
//
// # Moments
//
// The stand-in makes a moment by holding requests back, and never stops the agent:
//
//   - Before: for the first write, the command has yet to start. For a later one,
//     the request is held at the gateway, where the ledger has not seen it.
//   - Waiting: the stand-in has carried the write out, and withholds its answer.
//   - After: the answer has been taken, and the agent has come to its next step:
//     it has exited, or made a request, which is held, or been quiet for a second.
//
// From a moment until its checkpoint is taken, no request is let through.
//
// # Connections
//
// A tunnel or a WebSocket is one write, which has its effect when the guest first
// speaks. So any traffic that a restored agent gets through is a duplicate. Moments
// hold back new connections, and not what is said on those that are open.
//
// # Proposals
//
// A write that needs approval waits as it really would, and the drill approves it.
// The stand-in numbers and holds it when its guest makes it, and carries it out when hostd sends it.
//
// # Temporary objects
//
// Each has the drill's ID in its api.LabelDrill, and is made after the drill's
// record. So whatever becomes of hostd, the next one can find and remove them.
package drill
