package http1

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// manners gives each refusal its status, and says whether a retry can help.
var manners = map[api.RefusalCode]struct {
	status int
	retry  bool
}{
	api.RefusedBadRequest:      {http.StatusBadRequest, false},
	api.RefusedKeyMissing:      {http.StatusBadRequest, false},
	api.RefusedDenied:          {http.StatusForbidden, false},
	api.RefusedPrivate:         {http.StatusForbidden, false},
	api.RefusedStale:           {http.StatusForbidden, false},
	api.RefusedQuota:           {http.StatusForbidden, false},
	api.RefusedInProgress:      {http.StatusConflict, true},
	api.RefusedAlreadyHappened: {http.StatusConflict, false},
	api.RefusedTooLarge:        {http.StatusRequestEntityTooLarge, false},
	api.RefusedMisdirected:     {http.StatusMisdirectedRequest, false},
	api.RefusedKeyConflict:     {http.StatusUnprocessableEntity, false},
	api.RefusedHeld:            {http.StatusPreconditionRequired, false},
	api.RefusedInDoubt:         {http.StatusBadGateway, false},
	api.RefusedNotRecorded:     {http.StatusBadGateway, true},
	api.RefusedAnswerUnread:    {http.StatusBadGateway, true},
	api.RefusedUpstreamFailed:  {http.StatusBadGateway, true},
	api.RefusedLedgerDown:      {http.StatusServiceUnavailable, true},
	api.RefusedQuarantined:     {http.StatusServiceUnavailable, false},
	api.RefusedCredential:      {http.StatusServiceUnavailable, false},
	api.RefusedUnreachable:     {http.StatusServiceUnavailable, true},
	api.RefusedBusy:            {http.StatusServiceUnavailable, true},
}

// Render logs a refusal, and returns it as the guest should get it.
func (x *Exchange) Render(r *api.Refusal) *api.Response {
	manner := manners[r.Code]
	// Where upstream is idempotent, a retry is what ends a doubt. A reconciler may end it before the retry.
	doubtEnds := x.rule != nil && x.rule.UpstreamIdempotency != nil || x.write.Lookup != nil
	retry := manner.retry || r.Code == api.RefusedInDoubt && doubtEnds
	header := http.Header{
		"Content-Type": {"application/json"}, "Cairn-Refusal": {string(r.Code)},
		"Stripe-Should-Retry": {strconv.FormatBool(retry)}, "X-Should-Retry": {strconv.FormatBool(retry)},
	}
	if retry {
		header.Set("Retry-After", "1")
	}
	actionID := ""
	if len(r.Actions) > 0 {
		actionID = r.Actions[0].ID
	}
	x.Note(string(r.Code), manner.status, actionID)
	if x.rpc.mcp && x.rpc.id != "" {
		return &api.Response{Status: http.StatusOK, Header: header, Body: x.rpc.refusal(r)}
	}
	return &api.Response{Status: manner.status, Header: header, Body: ToJSON(api.RefusalBody{Error: r})}
}

// Refuse answers through net/http, for an exchange that has not left it.
func (x *Exchange) Refuse(r *api.Refusal) {
	x.discardBody()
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
