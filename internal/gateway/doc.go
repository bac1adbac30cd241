// Package gateway is a guest's only way out. It answers DNS, ends TLS, applies
// the session's policy, adds credentials, and puts every write through the ledger.
//
// A Port serves one execution, and knows its caller by the listener alone. Each
// connection takes one of three paths:
//
//   - A tunnel copies bytes, unread.
//   - A read, and any request under an unrecorded rule, is proxied as a stream.
//     So is a WebSocket.
//   - A write is read whole, and answered by ledger.Execution.Do over a new
//     connection that carries nothing else, so no library can send it twice.
//
// # Seen or lost
//
// The ledger needs to know whether the answer to a write reached the guest. The
// gateway reads that from the TCP connection, which it takes over from net/http:
//
//   - Lost: the guest closed before acknowledging the last byte, or reset the
//     connection, as a kernel does when a socket is closed with data unread. Or
//     it cancelled the call's JSON-RPC ID.
//   - Seen: it closed cleanly, or has run for two seconds since it acknowledged.
//
// Nothing follows an answer's last byte until then, not even TLS's closing
// alert, which a client would leave unread. From Settle until Thaw, new answers
// wait, so a snapshot holds each one either wholly or not at all.
//
// hostd may be killed before it has stored any of that, so each answer also has a
// receipt, from which Attach recovers it.
//
// # Drills
//
// Under a drill's policy, a StandIn answers every write, recorded or not, and
// tunnels and upgrades are refused.
//
// # Limits
//
// A write's body may have MaxRequestBytes, and a larger one gets 413. An answer
// over MaxAnswerBytes is relayed but not kept, so a retry gets already_happened.
// Each Port bounds its guest's rates, connections, writes and buffered bytes, within
// bounds for the host that leave every guest a little of its own. Guests speak HTTP/1.1; gRPC needs a tunnel.
//
// A client that abandons a large answer after its status line looks like one
// that timed out, so its next write to that lane is held. Effects that no
// request shows are out of reach: GETs that write, WebSockets, tunnels, and MCP's
// older transport, which answers a call on another connection.
//
// # The guest API
//
// At http://cairn.internal, with or without a policy:
//
//	GET  /v1/actions     api.MissedActions
//	POST /v1/waivers     api.WaiverCreate, where on_divergence allows it
//	POST /v1/once        api.OnceRequest: 200 replays an api.OnceResult; 202 says
//	                     to run the command, and to keep the connection open
//	POST /v1/once/{id}   the api.OnceResult of that command
//
// Refusals, there and everywhere, are api.RefusalBody. A 503 of the gateway's
// own always means that the request was not sent.
package gateway
