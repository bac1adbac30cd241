package policy

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// These are the names that SDKs fill in by themselves, and that never stand for
// anything else. RequestId and OperationId do: they name what is to be stopped.
var (
	awsOuterTokens = selectors(
		"query.clientToken", "query.ClientToken", "query.client-token", "query.ClientRequestToken", "query.clientRequestToken",
		"header.X-Amz-Client-Token", "header.X-Amzn-Client-Token", "header.X-Client-Token", "header.Client-Token",
	)
	awsBodyTokens = selectors(
		"body.ClientToken", "body.clientToken", "body.ClientRequestToken", "body.clientRequestToken",
		"body.IdempotencyToken", "body.idempotencyToken", "body.CreatorRequestId", "body.creatorRequestId",
	)
)

// What is sent to these is the caller's own document, whatever its members are called:
// S3, OpenSearch and IoT, and the code behind Lambda, SageMaker and AgentCore.
var (
	documentService = regexp.MustCompile(`^(s3.*|es|aoss|iotdata)$`)
	payloadPath     = regexp.MustCompile(`[/-](invocations|invoke-async)`)
)

func awsTokens(q request) []api.Selector {
	if customerHost.MatchString(q.Host) {
		return nil
	}
	if q.Header.Get("Authorization") == "" || documentService.MatchString(signedFor(q)) || payloadPath.MatchString(q.URL.Path) {
		return q.random(awsOuterTokens)
	}
	return q.random(slices.Concat(awsOuterTokens, awsBodyTokens))
}

const sesSendPath = "/v2/email/outbound-emails"

// awsParses recognises the calls that may hold a token or an email. An upload to S3 holds neither.
func awsParses(q request) bool {
	named := claimsForm(q) || q.Header["X-Amz-Target"] != nil
	return isPost(q) && !customerHost.MatchString(q.Host) && (named || q.URL.Path == sesSendPath)
}

func awsBody(q request) *fingerprint.Body {
	switch {
	case customerHost.MatchString(q.Host):
	case strings.HasPrefix(q.Header.Get("X-Amz-Content-Sha256"), "STREAMING-"):
		return q.body.WithoutChunks()
	case q.method != http.MethodPost:
	case q.body.Value("Action") == "SendRawEmail":
		return q.body.WithMessage("RawMessage.Data", true)
	case q.URL.Path == sesSendPath:
		return q.body.WithMessage("Content.Raw.Data", true)
	}
	return q.body
}

// awsThrottles are the errors with which AWS turns a request away for its timing,
// under statuses such as 400 and 503. The SDKs also count TransactionInProgressException,
// but that one says that an earlier try is still running.
var awsThrottles = strings.Fields(`
	Throttling ThrottlingException ThrottledException RequestThrottled RequestThrottledException TooManyRequestsException
	ProvisionedThroughputExceededException RequestLimitExceeded BandwidthLimitExceeded LimitExceededException
	SlowDown PriorRequestNotComplete EC2ThrottledException
`)

// xmlError has a place for the code in the answers of S3, of the query protocol and of EC2.
type xmlError struct {
	XMLName   xml.Name
	S3Code    string `xml:"Code"`
	QueryCode string `xml:"Error>Code"`
	EC2Code   string `xml:"Errors>Error>Code"`
}

// maxAWSErrorBytes is far more than an error takes, and bounds the depth of its XML.
const maxAWSErrorBytes = 256 << 10

func judgeAWS(q request, resp *api.Response) Verdict {
	switch {
	case customerHost.MatchString(q.Host) || len(bytes.TrimSpace(resp.Body)) > maxAWSErrorBytes:
	case resp.Status >= http.StatusBadRequest:
		if code := awsErrorCode(resp); slices.Contains(awsThrottles, code) {
			return verdict(api.ActionVoid, resp, code)
		}
	case resp.Status == http.StatusOK && len(resp.Body) > 0:
		return judgeS3(q, resp)
	}
	return Verdict{}
}

func awsErrorCode(resp *api.Response) string {
	var inXML xmlError
	_ = xml.Unmarshal(resp.Body, &inXML) // it may be JSON
	inJSON := jsontree.Parse(resp.Body)
	code := cmp.Or(
		http.Header(resp.Header).Get("X-Amzn-Errortype"), inJSON.Get("__type").Text(), inJSON.Get("code").Text(),
		inXML.S3Code, inXML.QueryCode, inXML.EC2Code,
	)
	// A code can come as "namespace#Code:address".
	code, _, _ = strings.Cut(code, ":")
	return code[strings.LastIndex(code, "#")+1:]
}

// judgeS3 is for work that takes long. S3 says 200 when it begins, sends spaces while
// it works, and only then gives its result or an error.
func judgeS3(q request, resp *api.Response) Verdict {
	text := bytes.TrimSpace(resp.Body)
	if len(text) > 0 && text[0] != '<' {
		return Verdict{}
	}
	var answer xmlError
	err := xml.Unmarshal(text, &answer)
	takesLong := q.Header.Get("X-Amz-Copy-Source") != "" || q.method == http.MethodPost && q.URL.Query().Has("uploadId")
	if answer.XMLName.Local == "Error" || err != nil && takesLong {
		return verdict(api.ActionInDoubt, resp, answer.S3Code)
	}
	return Verdict{}
}
