// Package gateway is a guest's only way out. It answers DNS, ends TLS, applies
// the session's policy, adds credentials, and puts every write through the ledger.
//
// A Port serves one execution, and knows its caller by the listener alone. Each
// connection takes one of four paths:
//
//   - A tunnel copies bytes, unread. The ledger knows when a guarded one was used.
//   - A read, and any request under an unrecorded rule, is proxied as a stream.
//     So is a WebSocket.
//   - A write is read whole, and answered by ledger.Execution.Do over a new
//     connection that carries nothing else, so no library can send it twice.
//   - An email is a write too, but its guest's connection may carry several.
//
// # The parts
//
// This package accepts connections, and gives each to a tunnel or to a protocol.
// Each of the rest imports only those after it:
//
//   - guestapi answers at cairn.internal.
//   - web reads requests, sends them upstream and words their answers.
//   - email does the same for SMTP.
//   - reconcile asks a service whether a write in doubt took effect.
//   - guard records the use of guarded tunnels and WebSockets.
//   - gate has what every protocol needs: the policy, limits and the ledger's flow.
//   - delivery tells whether an answer was seen.
//
// # Proposals
//
// The ledger decides whether a write is a proposal. A protocol supplies the write as it is
// kept, its provisional answer, and a Plan that turns what was kept into a write again.
// A staged session is refused every way out that the ledger cannot keep.
//
// # Drills
//
// Under a drill's policy, a StandIn answers every write, recorded or not, and says
// who is at the far end of a tunnel or a WebSocket.
//
// # Limits
//
// A write's body over MaxRequestBytes is spooled to disk, or gets 413 if its rule
// must parse it. An answer over MaxAnswerBytes is relayed but not kept, so a retry
// gets already_happened.
// Each Port bounds its guest's rates, connections, writes and buffered bytes, within
// bounds for the host that leave every guest a little of its own.
//
// A client that abandons a large answer after its status line looks like one
// that timed out, so its next write to that lane is held. Effects that no
// request shows are out of reach: GETs that write and that no preset knows,
// and unguarded WebSockets and tunnels.
//
// Refusals are api.RefusalBody. A 503 of the gateway's own always means that the
// request was not sent.
package gateway
