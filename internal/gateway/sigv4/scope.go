package sigv4

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const algorithm = "AWS4-HMAC-SHA256"

// Scope is what a signature is for.
type Scope struct{ Region, Service string }

func (s Scope) isS3() bool {
	return slices.Contains([]string{"s3", "s3-outposts", "s3-object-lambda", "s3express"}, s.Service)
}

// intent is what a request says about the signature that it wants. With no Service it wants none.
type intent struct {
	Scope
	// inQuery names the parameters of a presigned URL's signature.
	inQuery []string
}

var (
	version4Params = []string{"X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires", "X-Amz-SignedHeaders", "X-Amz-Signature", "X-Amz-Security-Token"}
	// boto3 presigns with version 2 in S3's older regions, unless it is told otherwise.
	version2Params = []string{"AWSAccessKeyId", "Expires", "Signature", "X-Amz-Security-Token"}

	credentialField = regexp.MustCompile(`[ ,]Credential=([^, ]*)`)
	realKeyID       = regexp.MustCompile(`^A[KS]IA[A-Z0-9]{16}(/|$)`)

	// customerAPI matches the hosts at which any customer of AWS can run code that sees a request's signature.
	customerAPI = regexp.MustCompile(`\.(execute-api|appsync)(?:-api)?\.[a-z]+(?:-[a-z]+)+-\d+\.amazonaws\.com(?:\.cn)?$`)

	errAlgorithm = errors.New("it is signed with Signature Version 4A, which the gateway cannot make: use an endpoint of one region")
	errScope     = errors.New("its signature does not name a region and a service: sign it with an AWS SDK, using any key")
	errVersion2  = errors.New("it is signed with Signature Version 2, which names no region: set the SDK's signature version to s3v4")
	errQuery     = errors.New("its query has a semicolon or a broken escape: percent-encode each name and value")
)

// intentOf reads the guest's own signature, and takes from fallback what that does not say.
func intentOf(req *http.Request, fallback Scope) (intent, error) {
	query, err := url.ParseQuery(req.URL.RawQuery)
	if err != nil {
		return intent{}, errQuery
	}
	header := req.Header.Get("Authorization")
	scheme, _, _ := strings.Cut(header, " ")
	switch presigner := cmp.Or(query.Get("X-Amz-Credential"), query.Get("AWSAccessKeyId")); {
	case strings.HasPrefix(scheme, "AWS4-"):
		credential := ""
		if found := credentialField.FindStringSubmatch(header); found != nil {
			credential = found[1]
		}
		return version4(scheme, credential, nil)
	case scheme == "AWS":
		return version2(fallback, nil)
	case realKeyID.MatchString(presigner) && !strings.Contains(presigner, "EXAMPLE"):
		// AWS hands out such URLs, for objects that the rule's key cannot reach.
		return intent{}, nil
	case query.Has("X-Amz-Credential"):
		return version4(query.Get("X-Amz-Algorithm"), presigner, version4Params)
	case query.Has("AWSAccessKeyId") && query.Has("Signature"):
		return version2(fallback, version2Params)
	}
	return intent{Scope: fallback}, nil
}

// version4 reads a credential of the form KEY/DATE/REGION/SERVICE/aws4_request.
func version4(scheme, credential string, inQuery []string) (intent, error) {
	parts := strings.Split(credential, "/")
	switch {
	case strings.HasPrefix(scheme, "AWS4-ECDSA-"):
		return intent{}, errAlgorithm
	case scheme != algorithm || len(parts) != 5 || !api.IsAWSScopeName(parts[2]) || !api.IsAWSScopeName(parts[3]):
		return intent{}, errScope
	}
	return intent{Scope{Region: parts[2], Service: parts[3]}, inQuery}, nil
}

func version2(fallback Scope, inQuery []string) (intent, error) {
	if fallback.Region == "" {
		return intent{}, errVersion2
	}
	return intent{Scope{Region: fallback.Region, Service: "s3"}, inQuery}, nil
}

// checkHost keeps a signature for one of AWS's services from a stranger, who could pass it on
// to that service. Nothing promises that a service minds whose name is in the Host header.
func (s Scope) checkHost(host string) error {
	found := customerAPI.FindStringSubmatch(api.CanonicalHost((&url.URL{Host: host}).Hostname()))
	if found != nil && s.Service != found[1] {
		return fmt.Errorf("it is signed for %s, and its host belongs to %s: sign it for that", s.Service, found[1])
	}
	return nil
}

// unsignedQuery returns a query without the guest's signature. It keeps the order of the
// rest, so that upstream reads what the policy did.
func (i intent) unsignedQuery(raw string) string {
	pairs := slices.DeleteFunc(strings.Split(raw, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return pair == "" || slices.ContainsFunc(i.inQuery, func(param string) bool { return strings.EqualFold(param, name) })
	})
	// The signer takes a plus for a space, and not every service does.
	return strings.ReplaceAll(strings.Join(pairs, "&"), "+", "%20")
}
