package policy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// googleProofs are the ways to give a key or a token besides Authorization.
var googleProofs = selectors("header.X-Goog-Api-Key", "query.key", "query.access_token", "query.oauth_token")

const googleMethodParameter = "$httpMethod"

// Paths are whole, since a verb such as :search could also end the name of an object that is being copied.
var googlePreset = preset{
	post: byPath(
		paths(
			`/calendar/v3/freeBusy`, `/v2/activity:query`, `/v1/spaces/{}/messages:search`,
			`/v4/spreadsheets/{}(:getByDataFilter|/values:batchGetByDataFilter|/developerMetadata:search)`,
			`/v1/projects/{}/databases/{}/documents(/.+)?:(batchGet|runQuery|runAggregationQuery|listCollectionIds|partitionQuery)`,
			`/v1/projects/{}:(lookup|runQuery|runAggregationQuery)`,
			`(/bigquery)?/v\d/(projects|folders|organizations)/.+:(getIamPolicy|testIamPermissions)`,
			`/v2/entries:list`, `/language/translate/v2(/detect)?`, `/v1/images:annotate`, `/v1/places:(autocomplete|searchNearby|searchText)`,
			`/v1beta/properties/{}:(runReport|runPivotReport|runRealtimeReport|batchRunReports|batchRunPivotReports|checkCompatibility)`,
			`/webmasters/v3/sites/{}/searchAnalytics/query`,
		),
		paths(`/token`),
	),
	getWrites: runsAppsScript, methodParameter: googleMethodParameter, batch: isGoogleBatch,
	volatile: selectors("header.X-Goog-Gcs-Idempotency-Token"),
	varying:  googleVarying, compared: gmailBody,
	parses: func(q request) bool { return q.at(gmailSend) || q.at(gmailDrafts) },
}

var appsScript = paths(`(/a/{})?/macros/({}/)?s/{}/(exec|dev)(/.*)?`, `/a/macros/{}/s/{}/(exec|dev)(/.*)?`)

// runsAppsScript recognises a call to a web app, whose doGet can do anything.
func runsAppsScript(q request) bool { return appsScript.MatchString(q.loosePath()) }

// googleVarying leaves alone a web app's query, in which "key" means what its author likes.
func googleVarying(q request) []api.Selector {
	if runsAppsScript(q) {
		return nil
	}
	return slices.Concat(googleProofs, googleRequestIDs(q))
}

var takesRequestID = paths(`/bigquery/v2/projects/{}/queries`, `/v1/spaces:setup`)

// googleRequestIDs looks in a body only where the API defines it. An upload's is the caller's own.
func googleRequestIDs(q request) []api.Selector {
	switch {
	case q.at(takesRequestID):
		return q.random(selectors("body.requestId"))
	case strings.HasPrefix(q.URL.Path, "/calendar/v3/"):
		return q.random(selectors("body.conferenceData.createRequest.requestId"))
	}
	return q.random(selectors("query.requestId"))
}

var (
	gmailSend   = paths(`/gmail/v1/users/{}/messages/send`)
	gmailDrafts = paths(`/gmail/v1/users/{}/drafts(/{})?`)
)

func gmailBody(q request) *fingerprint.Body {
	switch {
	case q.at(gmailSend):
		return q.body.WithMessage("raw", true)
	case q.at(gmailDrafts):
		return q.body.WithMessage("message.raw", true)
	}
	return q.body
}

var geminiPreset = preset{post: geminiPost, methodParameter: googleMethodParameter, volatile: googleProofs}

// geminiModel is a model of the Gemini API or of Vertex AI.
const geminiModel = `/v1\w*(/projects/{}/locations/{})?/((publishers/{}/)?models|tunedModels|endpoints)/{}`

var (
	geminiReads = paths(
		geminiModel+`:(generateContent|streamGenerateContent|countTokens|computeTokens|embedContent|batchEmbedContents|fetchPredictOperation)`,
		`/v1\w*/projects/{}/locations/{}/publishers/{}/models/{}:(rawPredict|streamRawPredict)`,
	)
	// An endpoint's :predict is missing, since it runs its owner's own container.
	geminiPredict = paths(`/v1\w*(/projects/{}/locations/{})?/(publishers/{}/)?models/{}:predict`)
)

func geminiPost(q request) effect {
	switch parameters := q.json().Get("parameters"); {
	case q.at(geminiReads):
		return reads
	case !q.at(geminiPredict):
		return writes
	case parameters.Is(jsontree.Object):
		// Images can be saved to a bucket. Google takes a member under either spelling.
		return max(readsWithout(parameters, "storageUri"), readsWithout(parameters, "storage_uri"))
	}
	return readsWithout(q.json(), "parameters")
}

func isGoogleBatch(q request) bool {
	return q.method == http.MethodPost && strings.HasPrefix(q.loosePath()+"/", "/batch/")
}
