// Package email is the gateway's front end for SMTP. An action is one message.
//
// The gateway plays the server until it has the envelope and the content. Only if
// the ledger would send them does it dial upstream, log in and pass on all but the
// final dot, none of which has an effect. The claim comes next, and then the dot.
//
// # Taking turns
//
// A guest's next command shows that it has read the reply to a message, and one
// that comes before that reply shows that it has given up: see delivery.Turn. That
// holds only if it may not send ahead, so neither PIPELINING nor CHUNKING is offered.
// go-smtp's server always offers both, which is why only its client is used here.
//
// # Where a message ends
//
// Servers disagree over that, so one message could be taken for two, of which the
// ledger and the policy would know one. Here only CRLF, a dot and CRLF end it. Bare
// LFs become CRLFs, the other bytes that a server could take for the end of a line
// are refused, and the dots are doubled afresh for upstream.
//
// # Records
//
// An answer is stored as an api.Response, with the reply's code as its status and
// its lines as its body.
package email
