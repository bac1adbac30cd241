package api

import "time"

// MethodConnect is the method of an action that stands for traffic through a guarded
// tunnel or WebSocket. No request has it, since the gateway is not a proxy.
const MethodConnect = "CONNECT"

// RefusedConnection says why a tunnel or a guarded WebSocket was refused or cut, which a reset cannot.
type RefusedConnection struct {
	Time   time.Time `json:"time"`
	Origin string    `json:"origin"`
	Error  *Refusal  `json:"error"`
}

// RefusedConnections is a guest's latest, newest first.
type RefusedConnections struct {
	Refusals []RefusedConnection `json:"refusals"`
}
