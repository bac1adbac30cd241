package policy_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestEveryPresetKnowsARead(t *testing.T) {
	read := map[string]string{
		"anthropic": "POST /v1/messages", "aws": "POST / Action=DescribeInstances" + asForm, "bedrock": "POST /model/m/converse",
		"gemini": "POST /v1beta/models/m:generateContent", "git": "POST /r/git-upload-pack", "github": "POST /markdown",
		"google": "POST /calendar/v3/freeBusy", "graphql": `POST /graphql {"query":"{a}"}`, "mail": "POST /templates/validate",
		"mcp": `POST /mcp {"jsonrpc":"2.0","method":"ping"}`, "npm": "POST /-/npm/v1/security/audits", "openai": "POST /v1/embeddings",
		"slack": "POST /api/auth.test", "stripe": "POST /v1/invoices/create_preview", "twilio": "POST /v2/batch/query",
	}
	for _, name := range api.Presets() {
		if read[name] == "" {
			t.Fatalf("preset %s has no example", name)
		}
		expectKinds(t, using(name), map[string][]string{"read": {read[name], "GET /a"}, "write": {"POST /a", "DELETE /a"}})
		expectKinds(t, using(), map[string][]string{"write": {read[name]}})
	}
}

func TestAWSCallsAreKnownByTheirOperation(t *testing.T) {
	const cbor = " | Content-Type: application/cbor | Smithy-Protocol: rpc-v2-cbor"
	expectKinds(t, using("aws"), map[string][]string{
		"read": {
			"POST / {}" + asTarget + "DynamoDB_20120810.GetItem", "POST / {}" + asTarget + "AmazonSQS.ListQueues",
			"POST / {}" + asTarget + "com.amazonaws.cloudtrail.v20131101.CloudTrail_20131101.LookupEvents",
			`POST / {"Prefix":"a&Action=b"}` + asTarget + "AmazonSQS.ListQueues",
			"POST / Action=GetCallerIdentity&Version=2011-06-15" + asForm, "POST / Action=AssumeRole" + asForm,
			"POST /123456789012/jobs Action=GetQueueAttributes" + asForm, "POST /?Action=ListTopics", "GET /?Action=DescribeInstances",
			"POST /service/GraniteServiceVersion20100801/operation/GetMetricData x" + cbor,
			"GET /bucket/key", "POST /bucket/key?select&select-type=2 <Select/>" + signedFor("s3"), "POST /v2/email/metrics/batch {}" + asJSON,
			`POST / {"QueryString":"SELECT 1"}` + asTarget + "Timestream_20181101.Query",
			"GET https://a.execute-api.eu-west-1.amazonaws.com/prod?Action=Show",
		},
		"write": {
			"POST / {}" + asTarget + "AmazonSQS.SendMessage", "POST / Action=SendEmail" + asForm, "GET /?Action=SendMessage", "HEAD /?%41ction=Publish",
			"POST /service/GraniteServiceVersion20100801/operation/PutMetricData x" + cbor, "GET / Action=SendMessage" + asForm,
			// These sound like reads.
			"POST / {}" + asTarget + "AmazonSQS.ReceiveMessage", "POST / {}" + asTarget + "AWSStepFunctions.GetActivityTask",
			"POST / {}" + asTarget + "AWSCognitoIdentityProviderService.GetUserAttributeVerificationCode",
			"POST / {}" + asTarget + "DynamoDB_20120810.ExecuteStatement", "POST / Action=Listen" + asForm,
			`POST / {"QueryString":"unload (SELECT 1) TO 's3://b'"}` + asTarget + "Timestream_20181101.Query",
			"POST /2015-03-31/functions/f/invocations?select&select-type=2 {}" + signedFor("lambda"),
			// These name two operations.
			"POST / Action=DeleteQueue" + asForm + " | X-Amz-Target: AmazonSQS.ListQueues", "POST / Action=DeleteQueue" + asTarget + "AmazonSQS.ListQueues",
			"POST /?Action=DeleteQueue {}" + asTarget + "AmazonSQS.ListQueues", "POST /?Action=ListQueues Action=DeleteQueue" + asForm,
			"POST / Action=ListQueues&Action=DeleteQueue" + asForm, "POST / Action=ListQueues;action=DeleteQueue" + asForm,
			"POST / {}" + asTarget + "AmazonSQS.ListQueues | X-Amz-Target: AmazonSQS.DeleteQueue",
			"POST /?Action=ListQueues x" + asForm + " | Content-Encoding: br",
			"POST /v2/email/metrics/batch Action=DeleteQueue" + asForm, "POST /v2/email/metrics/batch {}" + asTarget + "AmazonSQS.DeleteQueue",
			// The name would be passed over.
			"DELETE /key?Action=ListQueues", "PUT / {}" + asTarget + "S3.ListObjects", "POST /?delete&Action=ListQueues <Delete/>",
			"POST /2015-03-31/functions/f/invocations {}" + asTarget + "Lambda.ListFunctions", "POST /v2/email/metrics/batch?uploads",
			"POST https://a.execute-api.eu-west-1.amazonaws.com/ {}" + asTarget + "Shop.ListOrders",
		},
	})
	expectKinds(t, api.EgressRule{Presets: []string{"aws"}, OtherWrites: "deny"}, map[string][]string{
		"read":   {"POST / Action=ListUsers" + asForm, "GET /key", "GET /key x=1" + asForm},
		"denied": {"POST / Action=AssumeRole" + asForm, "GET /?Action=DeleteUser", "PUT /key x"},
	})
}

func TestModelCallsAreReadsUnlessTheyKeepSomething(t *testing.T) {
	const vertex = "POST /v1beta1/projects/p/locations/l"
	expectKinds(t, using("bedrock", "gemini"), map[string][]string{
		"read": {
			"POST /model/arn%3Aaws%3Abedrock%3A%3A1%3Aprofile%2Fm/converse-stream", "POST /model/m/invoke", "POST /knowledgebases/k/retrieve",
			"POST /retrieveAndGenerate {}", "POST /v1beta/models/m:streamGenerateContent?alt=sse", "POST /v1/models/m:batchEmbedContents",
			vertex + "/publishers/google/models/m:countTokens", vertex + "/publishers/anthropic/models/m:streamRawPredict",
			vertex + `/publishers/google/models/m:predict {"parameters":{"sampleCount":1}}`, "POST /v1beta/models/m:predict {}",
		},
		"write": {
			"POST /async-invoke", "POST /agents/a/agentAliases/b/sessions/s/text", `POST /retrieveAndGenerate {"sessionId":"s"}`,
			"POST /model/m/invoke?uploads", "POST /rerank Action=DeleteQueue" + asForm,
			"POST /v1beta/models/m:batchGenerateContent", "POST /v1beta/models/m:predictLongRunning", "POST /v1beta/cachedContents",
			vertex + `/publishers/google/models/m:predict {"parameters":{"storageUri":"gs://b"}}`, vertex + "/endpoints/e:predict {}",
		},
	})
}

func TestSlackCallsAreKnownByTheirMethodAlone(t *testing.T) {
	expectKinds(t, using("slack"), map[string][]string{
		"read": {
			"POST /api/conversations.history", "GET /api/users.list", "POST /api/apps.connections.open", "GET /api/rtm.connect",
			"GET /files-pri/T1-F1/report.pdf",
		},
		"write": {
			"POST /api/chat.postMessage", "GET /api/chat.postMessage?text=hi", "HEAD /api/auth.revoke", "GET //API/users.deletePhoto/",
			"GET /%61pi/dnd.setSnooze", "POST /api/files.getUploadURLExternal", "POST /api/chat.delete/users.list", "GET /api/new.method",
			"POST /services/T1/B1/x",
		},
	})
	expectKinds(t, api.EgressRule{Presets: []string{"slack"}, Routes: []api.Route{{Path: "/api/chat.postMessage"}}}, map[string][]string{
		"read": {"POST /api/users.info"}, "write": {"GET /api/chat.postMessage"}, "denied": {"GET /api/chat.delete", "POST /api/apps.connections.open"},
	})
}

func TestAnotherMethodCannotPassALimitOnPOSTs(t *testing.T) {
	expectKinds(t, api.EgressRule{Presets: []string{"slack"}, OtherWrites: "allow", Routes: []api.Route{
		{Path: "/api/"}, {Method: "POST", Path: "/api/chat.delete", TreatAs: "deny"}, {Method: "POST", Path: "/api/chat.postMessage", Key: []string{"query.text"}},
		{Path: "/api/chat.update", Key: []string{"query.ts"}}, {Method: "POST", Path: "/api/pins.add", TreatAs: "deny"}, {Method: "GET", Path: "/api/pins.add"},
	}}, map[string][]string{
		"read": {"GET /api/users.list"}, "write": {"GET /api/pins.add", "GET /api/pins.remove"},
		"keyed":  {"POST /api/chat.postMessage?text=hi", "GET /api/chat.update?ts=1"},
		"denied": {"GET /api/chat.delete", "PUT /api/chat.delete", "GET /api/chat.postMessage?text=hi"},
	})
	expectKinds(t, api.EgressRule{Presets: []string{"aws"}, Routes: []api.Route{
		{Method: "POST", Path: "/", Operation: "Publish", Key: []string{"query.Subject"}},
		{Path: "/", Operation: "DeleteTopic"}, {Method: "POST", Path: "/", Operation: "DeleteTopic", TreatAs: "deny"},
	}}, map[string][]string{
		"read": {"GET /?Action=ListTopics"}, "keyed": {"POST /?Action=Publish&Subject=a"},
		"denied": {"GET /?Action=Publish&Subject=a", "GET /?Action=DeleteTopic"},
	})
}

func TestGitHubHasGraphQLAtOnePath(t *testing.T) {
	const query = ` {"query":"{viewer{login}}"}`
	expectKinds(t, using("github"), map[string][]string{
		"read": {
			"POST /graphql" + query, "POST /api/graphql" + query, "POST /api/v3/markdown/raw", "POST /repos/o/r/releases/generate-notes",
			"POST /app/installations/7/access_tokens", "GET /search/code?query=mutation%7Ba%7D",
		},
		"write": {
			`POST /graphql {"query":"mutation{addStar}"}`, "POST /repos/o/r/forks" + query, "POST /repos/o/graphql/forks" + query,
			"POST /repos/o/r/issues/1/markdown", "POST /repos/o/r/generate",
		},
	})
}

func batchOf(calls ...string) string {
	var body strings.Builder
	for _, call := range calls {
		body.WriteString("--b\nContent-Type: application/http\nContent-Transfer-Encoding: binary\n\n" + call + "\n")
	}
	return "POST /batch/gmail/v1 " + body.String() + `--b-- | Content-Type: multipart/mixed; boundary="b"`
}

func TestGoogleCallsAndTheirBatches(t *testing.T) {
	const get, send = "GET /gmail/v1/users/me/messages/1?alt=json HTTP/1.1\nAccept: */*\n\n", "POST /gmail/v1/users/me/messages/send\n\n{}"
	expectKinds(t, using("google"), map[string][]string{
		"read": {
			"POST /v4/spreadsheets/s/values:batchGetByDataFilter", "POST /v1/projects/p/databases/(default)/documents:runQuery",
			"POST /v1/projects/p:getIamPolicy", "POST /token", batchOf(get, "GET /drive/v3/files"),
		},
		"write": {
			"POST /v4/spreadsheets/s/values:batchClearByDataFilter", "POST /v1/projects/p/subscriptions/s:pull", "POST /bigquery/v2/projects/p/queries",
			"POST /storage/v1/b/a/o/x/copyTo/b/c/o/y:getIamPolicy", "GET /macros/s/id/exec", "GET /a/macros/example.com/s/id/exec",
			"GET /drive/v3/files/f?%24httpMethod=DELETE", batchOf(get, send), batchOf("GET /drive/v3/files/f\nX-HTTP-Method-Override: DELETE"),
			batchOf(get) + " | X-HTTP-Method-Override: POST", batchOf(get, "junk"), batchOf(),
			"GET /drive/v3/files/f?$httpMethod=DELETE" + strings.Repeat("&", 10_000),
		},
	})
	expectKinds(t, api.EgressRule{Presets: []string{"google"}, Routes: []api.Route{
		{Path: "/gmail/v1/users/me/messages/send"}, {Path: "/drive/", TreatAs: "deny"}, {Path: "/tasks/", Key: []string{"body.title"}},
	}}, map[string][]string{
		"read": {batchOf(get)}, "write": {batchOf(get, send)},
		"denied": {batchOf(get, "GET /drive/v3/files"), batchOf("DELETE /gmail/v1/users/me/messages/1"), batchOf("POST /tasks/v1"), batchOf("junk")},
	})
}
