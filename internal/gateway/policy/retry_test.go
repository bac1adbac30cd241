package policy_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// try spells a request as its nth try would: ¤ is n, and UUID and MAIL vary with it.
func try(text, n string) string {
	mail := strings.ReplaceAll("Date: ¤\r\nMessage-ID: <¤@h>\r\nTo: a@example.com\r\nContent-Type: multipart/mixed; boundary=m¤\r\n\r\n--m¤\r\n\r\nHi???>>>\r\n--m¤--\r\n", "¤", n)
	std := base64.StdEncoding.EncodeToString([]byte(mail))
	return strings.NewReplacer(
		"¤", n, "UUID", n+"e0c2a57-6f1b-4c8e-9d3a-0b7f5e4d2c19", "MAIL", mail,
		"STD64", std, "FORM64", url.QueryEscape(std), "URL64", base64.URLEncoding.EncodeToString([]byte(mail)),
	).Replace(text)
}

func TestTwoTriesMatchWhereOnlyTheSDKMadeThemDiffer(t *testing.T) {
	const chunked = " | Content-Encoding: aws-chunked | X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
	signed := signedFor("ecs")
	runTask := asTarget + "AmazonEC2ContainerServiceV20141113.RunTask" + signed
	for _, c := range []struct {
		rule         api.EgressRule
		same, differ []string
	}{
		{
			using("aws"),
			[]string{
				`POST / {"clientToken":"UUID"}` + runTask, "POST / Action=RunInstances&ClientToken=UUID" + asForm + signed,
				"DELETE /things/1?clientToken=UUID", "PUT /things/1 | X-Amzn-Client-Token: UUID",
				"POST / Action=SendRawEmail&RawMessage.Data=FORM64" + asForm, `POST /v2/email/outbound-emails {"Content":{"Raw":{"Data":"STD64"}}}` + asJSON,
				"PUT /key 2;chunk-signature=¤\r\nhi\r\n0;chunk-signature=¤\r\n\r\n" + chunked,
			},
			[]string{
				`POST / {"clientToken":"order-¤"}` + runTask, `POST / {"overrides":{"clientToken":"UUID"}}` + runTask,
				`POST / {"MessageDeduplicationId":"UUID"}` + asTarget + "AmazonSQS.SendMessage" + signed,
				"POST / Action=StopStackSetOperation&OperationId=UUID" + asForm + signed, `PUT /key {"clientToken":"UUID"}` + asJSON + signedFor("s3"),
				`POST /2015-03-31/functions/f/invocations {"idempotencyToken":"UUID"}` + asJSON + signedFor("lambda"),
				`POST /orders/_doc {"clientToken":"UUID"}` + asJSON + signedFor("es"),
				"POST / Action=SendRawEmail&RawMessage.Data=FORM64&Destinations.member.1=¤" + asForm, "PUT /key MAIL",
				"PUT /key 2;chunk-signature=0\r\nh¤\r\n0;chunk-signature=0\r\n\r\n" + chunked,
			},
		},
		{
			api.EgressRule{Presets: []string{"aws"}, Routes: []api.Route{{Path: "/", Key: []string{"body.clientToken"}}}},
			nil, []string{`POST / {"clientToken":"UUID"}` + runTask},
		},
		{using("bedrock"), []string{`POST /async-invoke {"clientRequestToken":"UUID"}` + asJSON + signed}, nil},
		{
			using("slack"),
			[]string{"POST /api/chat.postMessage token=¤&text=hi" + asForm, "GET /api/chat.postMessage?token=¤"},
			[]string{"POST /api/chat.postMessage text=¤" + asForm, `POST /triggers/T1/1 {"token":"¤"}` + asJSON},
		},
		{
			using("google"),
			[]string{
				`POST /gmail/v1/users/me/messages/send?key=¤ {"raw":"URL64"}` + asJSON, `POST /gmail/v1/users/me/drafts {"message":{"raw":"URL64"}}` + asJSON,
				"POST /drive/v3/drives?requestId=UUID", `POST /bigquery/v2/projects/p/queries {"requestId":"UUID"}` + asJSON,
				"DELETE /storage/v1/b/b/o/o | X-Goog-Gcs-Idempotency-Token: ¤",
			},
			[]string{
				`POST /gmail/v1/users/me/messages/send {"raw":"URL64","threadId":"¤"}` + asJSON, "POST /drive/v3/drives?requestId=¤",
				`POST /upload/storage/v1/b/b/o {"requestId":"UUID"}` + asJSON, "GET /macros/s/id/exec?key=¤", "POST /macros/s/id/exec?requestId=UUID",
			},
		},
		{using("gemini"), []string{"POST /v1beta/cachedContents | X-Goog-Api-Key: ¤"}, nil},
		{using("twilio"), []string{"POST /2010-04-01/Accounts/AC1/Messages.json Body=hi" + asForm + " | X-Twilio-Client: python-¤"}, nil},
		{
			using("mail"),
			[]string{
				"POST /email | X-Postmark-Server-Token: ¤",
				"POST /v3/example.com/messages.mime --f¤\r\nContent-Disposition: form-data; name=message; filename=m\r\n\r\nMAIL\r\n--f¤-- | Content-Type: multipart/form-data; boundary=f¤",
			},
			nil,
		},
	} {
		match := func(rule *policy.Rule, text string) bool {
			var sums [2]string
			for i, n := range []string{"1", "2"} {
				req, body := parse(try(text, n))
				treatment := rule.Classify(req, body)
				sums[i] = string((&fingerprint.Request{Method: req.Method, URL: req.URL, Header: req.Header, Body: treatment.Body}).Sum(treatment.Ignore))
			}
			return sums[0] == sums[1]
		}
		// With no preset, and every method a write.
		rule, bare := compileOne(t, c.rule), compileOne(t, api.EgressRule{OtherWrites: "allow", Routes: []api.Route{{Method: "GET", Path: "/"}}})
		for _, text := range c.same {
			if !match(rule, text) || match(bare, text) {
				t.Errorf("%s: two tries should match under %v, and only under it", text, c.rule.Presets)
			}
		}
		for _, text := range c.differ {
			if match(rule, text) {
				t.Errorf("%s: two different writes match", text)
			}
		}
	}
}

func TestAnswersSayWhetherAnythingHappened(t *testing.T) {
	const (
		void, doubt, byStatus = api.ActionVoid, api.ActionInDoubt, api.ActionState("")
		complete, post        = "POST /key?uploadId=1", "POST /api/chat.postMessage"
	)
	aws, slack, github, mail := using("aws"), using("slack"), using("github"), using("mail")
	custom := api.EgressRule{NoEffectBody: api.FieldValues{"ok": "false", "errors.0.code": "7"}}
	for _, c := range []struct {
		rule    api.EgressRule
		request string
		status  int
		body    string
		want    api.ActionState
	}{
		{aws, "POST /", 400, `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"}`, void},
		{aws, "POST /", 400, `<ErrorResponse xmlns="http://ses.amazonaws.com/doc/2010-12-01/"><Error><Code>Throttling</Code></Error></ErrorResponse>`, void},
		{aws, "POST /", 503, `<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`, void},
		{aws, "PUT /key", 503, `<?xml version="1.0" encoding="UTF-8"?><Error><Code>SlowDown</Code></Error>`, void},
		{aws, "PUT /key", 503, `<Error><Code>ServiceUnavailable</Code><Message>SlowDown</Message></Error>`, byStatus},
		{aws, "POST /", 400, `{"__type":"TransactionInProgressException"}`, byStatus},
		{aws, "POST /2015-03-31/functions/f/invocations", 200, `{"__type":"ThrottlingException"}`, byStatus},
		{aws, "POST https://a.execute-api.eu-west-1.amazonaws.com/", 500, `{"code":"ThrottlingException"}`, byStatus},
		{aws, complete, 200, "<?xml version=\"1.0\"?>\n  <Error><Code>SlowDown</Code></Error>", doubt},
		{aws, complete, 200, "<?xml version=\"1.0\"?>\n  ", doubt},
		{aws, "PUT /key | X-Amz-Copy-Source: a/b", 200, "  ", doubt},
		{aws, complete, 200, "  <CompleteMultipartUploadResult><Key>Error</Key></CompleteMultipartUploadResult>", byStatus},
		{aws, "POST /?delete", 200, "<DeleteResult><Error><Code>AccessDenied</Code></Error></DeleteResult>", byStatus},
		{aws, "PUT /key", 200, "", byStatus},
		{api.EgressRule{Presets: aws.Presets, DoubtStatuses: []int{503}}, "PUT /key", 503, `<Error><Code>SlowDown</Code></Error>`, byStatus},
		{using("bedrock"), "POST /async-invoke", 400, `{"code":"ThrottlingException:http://internal"}`, void},

		{slack, post, 200, `{"ok":false,"error":"channel_not_found"}`, void},
		{slack, post, 200, `{"ok":false,"error":"fatal_error"}`, doubt},
		{slack, post, 200, `{"ok":false,"error":"internal_error"}`, doubt},
		{slack, post, 200, `{"ok":false}`, doubt},
		{slack, post, 200, `{"ok":false,"error":"failed_for_some_users"}`, byStatus},
		{slack, post, 200, `{"ok":true,"message":{"ok":false}}`, byStatus},
		{slack, post, 500, `{"ok":false,"error":"channel_not_found"}`, byStatus},
		{api.EgressRule{Presets: slack.Presets, NoEffectBody: api.FieldValues{"ok": "false"}}, post, 200, `{"ok":false,"error":"fatal_error"}`, doubt},

		{github, "POST /graphql", 200, `{"errors":[{"type":"RATE_LIMITED"}]}`, void},
		{github, "POST /graphql", 200, `{"errors":[{"type":"RATE_LIMIT","code":"graphql_rate_limit"}]}`, void},
		{github, "POST /graphql", 200, `{"data":{"a":{},"b":null},"errors":[{"type":"RATE_LIMITED"}]}`, byStatus},
		{github, "POST /graphql", 200, `{"data":null,"errors":[{"message":"Something went wrong while executing your query. This may be the result of a timeout"}]}`, doubt},
		{github, "POST /graphql", 200, `{"errors":[]}`, byStatus},
		{github, "POST /graphql", 200, `junk`, byStatus},

		{mail, "POST /email/batch", 200, `[{"ErrorCode":300},{"ErrorCode":406}]`, void},
		{mail, "POST /email/batch", 200, `[{"ErrorCode":300},{"ErrorCode":0,"MessageID":"m"}]`, byStatus},
		{mail, "POST /email/batch", 200, `[]`, byStatus},

		{custom, "POST /", 202, `{"ok":false,"errors":[{"code":7}]}`, void},
		{custom, "POST /", 200, `{"ok":"false","errors":[{"code":"7"}]}`, void},
		{custom, "POST /", 200, `{"ok":false,"errors":[{"code":8}]}`, byStatus},
		{custom, "POST /", 200, `{"ok":false,"ok":true,"errors":[{"code":7}]}`, byStatus},
		{custom, "POST /", 500, `{"ok":false,"errors":[{"code":7}]}`, byStatus},
		{api.EgressRule{NoEffectBody: api.FieldValues{"id": ""}}, "POST /", 200, `{}`, byStatus},
		{using(), post, 200, `{"ok":false}`, byStatus},
	} {
		req, _ := parse(c.request)
		if got := compileOne(t, c.rule).Judge(req, &api.Response{Status: c.status, Body: []byte(c.body)}); got.State != c.want {
			t.Errorf("%s got %d %s: judged %+v, want %q", c.request, c.status, c.body, got, c.want)
		}
	}
	req, _ := parse("POST /things")
	inHeader := &api.Response{Status: 400, Header: http.Header{"X-Amzn-Errortype": {"ThrottlingException:http://internal"}}}
	if got := compileOne(t, aws).Judge(req, inHeader); got != (policy.Verdict{State: void, Detail: "upstream answered 400 with ThrottlingException"}) {
		t.Errorf("a code in a header: judged %+v", got)
	}
}
