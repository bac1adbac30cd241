package policy

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var awsPreset = preset{
	post: awsPost, getWrites: awsGetWrites, operations: awsOperations, endpoint: "/",
	varying: awsTokens, compared: awsBody, parses: awsParses, judge: judgeAWS,
}

// customerHost matches the names under which AWS serves its customers' own code,
// to which none of its conventions apply.
var customerHost = regexp.MustCompile(`(?i)\.(execute-api|lambda-url|appsync-api|elb|compute|compute-1)\.`)

var (
	cborPath = regexp.MustCompile(`/service/[^/]+/operation/([^/]+)/*$`)
	// rpcPath is where the protocols that name an operation send it. SQS once used a queue's path.
	rpcPath = paths(`/?`, `/\d{12}/{}/?`, `/service/{}/operation/{}`)
)

var signatureScope = regexp.MustCompile(`^AWS4-\S+ +Credential=[^, ]+/([^/, ]+)/aws4_request`)

// signedFor returns the service in a request's signature, if it has one. Any other would refuse it.
func signedFor(q request) string {
	if found := signatureScope.FindStringSubmatch(q.Header.Get("Authorization")); found != nil {
		return found[1]
	}
	return ""
}

// awsOperations looks in every place where a protocol of AWS's names an operation.
// Some services speak several, so a request that names two could run either.
func awsOperations(q request) (operations, bool) {
	if customerHost.MatchString(q.Host) {
		return nil, true
	}
	inBody, readable := actionsInBody(q)
	inQuery := actionsIn(q.URL.RawQuery)
	names := slices.Concat(inBody, inQuery)
	for _, target := range q.Header.Values("X-Amz-Target") {
		names = append(names, target[strings.LastIndex(target, ".")+1:])
	}
	if inPath := cborPath.FindStringSubmatch(q.URL.Path); inPath != nil && q.method == http.MethodPost {
		names = append(names, inPath[1])
	}
	names = slices.Compact(names)
	if len(names) == 0 {
		return nil, readable
	}
	if !readable || len(names) > 1 || !api.IsAWSOperation(names[0]) || !speaksRPC(q, len(inQuery) > 0) {
		return nil, false
	}
	return operations{{name: names[0], effect: awsEffect(q, names[0])}: 1}, true
}

// speaksRPC rules out a write to a REST service, such as S3, which would pass
// over the name and go by the method and path.
func speaksRPC(q request, namedInQuery bool) bool {
	switch kind := q.mediaType(); {
	case q.method != http.MethodPost:
		return q.safe()
	case q.URL.RawQuery != "":
		return namedInQuery && !q.hasBody() && q.URL.Path == "/"
	default:
		return q.at(rpcPath) && (kind == formType || kind == "application/cbor" || strings.HasPrefix(kind, "application/x-amz-json-"))
	}
}

// actionsInBody takes any POST for a form unless it is plainly JSON, since a
// service may be less particular than its SDKs.
func actionsInBody(q request) (names []string, readable bool) {
	switch isForm := claimsForm(q); {
	case q.method != http.MethodPost && (!isForm || !q.hasBody()):
		return nil, true
	case q.body == nil || q.body.Encoded():
		return nil, false
	case !isForm && q.body.JSON != nil:
		return nil, true
	}
	return actionsIn(string(q.body.Plain())), true
}

// actionsIn returns the operations that a form names, but no more than two.
func actionsIn(form string) (names []string) {
	namesOperation := func(name string) bool { return strings.EqualFold(name, "Action") || name == "Operation" }
	for value := range valuesWhere(form, "&;", namesOperation) {
		names = slices.Compact(append(names, value))
		if len(names) > 1 {
			break
		}
	}
	return names
}

func awsGetWrites(q request) bool {
	asked, known := awsOperations(q)
	return !known || len(asked) > 0 && asked.effect() != reads
}
