package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var refusalStatuses = map[api.RefusalCode]int{
	api.RefusedBadRequest:      http.StatusBadRequest,
	api.RefusedKeyMissing:      http.StatusBadRequest,
	api.RefusedDenied:          http.StatusForbidden,
	api.RefusedPrivate:         http.StatusForbidden,
	api.RefusedStale:           http.StatusForbidden,
	api.RefusedRejected:        http.StatusForbidden,
	api.RefusedCannotPropose:   http.StatusForbidden,
	api.RefusedAwaiting:        http.StatusPreconditionRequired,
	api.RefusedQuota:           http.StatusForbidden,
	api.RefusedInProgress:      http.StatusConflict,
	api.RefusedAlreadyHappened: http.StatusConflict,
	api.RefusedTooLarge:        http.StatusRequestEntityTooLarge,
	api.RefusedMisdirected:     http.StatusMisdirectedRequest,
	api.RefusedKeyConflict:     http.StatusUnprocessableEntity,
	api.RefusedHeld:            http.StatusPreconditionRequired,
	api.RefusedInDoubt:         http.StatusBadGateway,
	api.RefusedNotRecorded:     http.StatusBadGateway,
	api.RefusedAnswerUnread:    http.StatusBadGateway,
	api.RefusedUpstreamFailed:  http.StatusBadGateway,
	api.RefusedLedgerDown:      http.StatusServiceUnavailable,
	api.RefusedQuarantined:     http.StatusServiceUnavailable,
	api.RefusedCredential:      http.StatusServiceUnavailable,
	api.RefusedUnreachable:     http.StatusServiceUnavailable,
	api.RefusedBusy:            http.StatusServiceUnavailable,
}

// Render logs a refusal, and returns it as the guest should get it.
func (x *Exchange) Render(r *api.Refusal) *api.Response {
	status := refusalStatuses[r.Code]
	// Where upstream is idempotent, a retry is what ends a doubt. A reconciler may end it before the retry.
	doubtEnds := x.rule != nil && x.rule.UpstreamIdempotency != nil && x.spooled == nil || x.write.Lookup != nil
	retry := r.Code.Temporary() || r.Code == api.RefusedInDoubt && doubtEnds
	header := http.Header{
		"Content-Type": {"application/json"}, "Cairn-Refusal": {string(r.Code)},
		"Stripe-Should-Retry": {strconv.FormatBool(retry)}, "X-Should-Retry": {strconv.FormatBool(retry)},
	}
	if r.ProposalID != "" {
		header.Set(api.HeaderProposal, r.ProposalID)
	}
	if retry {
		header.Set("Retry-After", "1")
	}
	x.Note(string(r.Code), status, r.ActionID())
	if x.isGRPC() {
		return grpcRefusal(r)
	}
	if x.rpc.isCall() {
		return &api.Response{Status: http.StatusOK, Header: header, Body: x.rpc.refusal(r)}
	}
	return &api.Response{Status: status, Header: header, Body: ToJSON(api.RefusalBody{Error: r})}
}

// Refuse answers through net/http, for an exchange that has not left it.
func (x *Exchange) Refuse(r *api.Refusal) {
	switch header := x.w.Header(); {
	case x.answeredOnStream():
		x.respondOnStream(x.Render(r))
		return
	case x.stream == nil:
		x.discardBody()
	case !x.stream.Surplus && !x.isGRPC(): // a gRPC client may wait for an answer before it ends its body
		// A body that is left unread spoils only its own stream.
		closing := header["Connection"]
		x.discardBody()
		header["Connection"] = closing
	}
	x.Respond(x.Render(r))
}

// Respond gives a whole response through net/http.
func (x *Exchange) Respond(resp *api.Response) {
	maps.Copy(x.w.Header(), resp.Header)
	x.w.Header().Set("Content-Length", strconv.Itoa(len(resp.Body)))
	x.w.WriteHeader(resp.Status)
	_, _ = x.w.Write(resp.Body) // a guest that has left needs no answer
}

// ToJSON returns a value as one line.
func ToJSON(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // only plain structs, and JSON that has been checked, are given
	}
	return append(data, '\n')
}
