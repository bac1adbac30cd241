package policy

import (
	"regexp"
	"slices"
	"strings"
)

// Reads are listed because a name proves nothing: GetActivityTask takes a task, and
// GetUserAttributeVerificationCode sends a message. Each of these is a read in every
// service that has it.
var awsReads = strings.Fields(`
	GetItem BatchGetItem TransactGetItems Query Scan GetRecords GetShardIterator
	GetQueueUrl GetQueueAttributes GetTopicAttributes GetSubscriptionAttributes GetEndpointAttributes GetSMSAttributes
	CheckIfPhoneNumberIsOptedOut GetSendQuota GetSendStatistics GetAccountSendingEnabled GetIdentityVerificationAttributes
	GetIdentityDkimAttributes GetTemplate GetTemplateSummary GetStackPolicy ValidateTemplate
	GetCallerIdentity GetAccessKeyInfo GetUser GetRole GetGroup GetPolicy GetPolicyVersion GetUserPolicy GetRolePolicy
	GetGroupPolicy GetInstanceProfile GetAccountSummary GetAccountAuthorizationDetails SimulatePrincipalPolicy
	GetSecretValue BatchGetSecretValue GetResourcePolicy GetParameter GetParameters GetParametersByPath GetParameterHistory
	GetCommandInvocation GetDocument GetPublicKey GetKeyPolicy GetKeyRotationStatus
	FilterLogEvents GetLogEvents GetLogRecord GetQueryResults GetMetricData GetMetricStatistics GetDashboard LookupEvents
	GetConsoleOutput GetLaunchTemplateData GetExecutionHistory
	BatchGetImage BatchCheckLayerAvailability GetDownloadUrlForLayer GetRepositoryPolicy
	GetQueryExecution BatchGetQueryExecution GetWorkGroup GetStatementResult GetDatabase GetDatabases GetTable GetTables
	GetPartition GetPartitions GetJob GetJobRun GetJobRuns GetResources GetCostAndUsage GetCostForecast
`)

// awsHarmless store nothing, and a replay of most would hand out expired credentials.
var awsHarmless = strings.Fields(`
	AssumeRole AssumeRoleWithSAML AssumeRoleWithWebIdentity GetSessionToken GetAuthorizationToken
	Encrypt Decrypt GenerateDataKey Sign Verify
`)

var awsListing = regexp.MustCompile(`^(List|Describe)[A-Z]`)

func awsEffect(q request, name string) effect {
	switch {
	// Timestream's UNLOAD statement saves its result to S3.
	case name == "Query" && strings.Contains(strings.ToUpper(q.json().Get("QueryString").Text()), "UNLOAD"):
		return writes
	case awsListing.MatchString(name) || slices.Contains(awsReads, name):
		return reads
	case slices.Contains(awsHarmless, name):
		return harmless
	}
	return writes
}

var awsReadPaths = paths(
	`/v2/email/(metrics/batch|list-configuration-sets|list-identities|contact-lists/{}/contacts/list|templates/{}/render)`,
	`/batch-get-(named-queries|query-executions)`,
)

// awsPost knows the POSTs of REST services that are reads.
func awsPost(q request) effect {
	// Any service but S3 would pass over this query, and run what is at the path.
	if q.URL.RawQuery == "select&select-type=2" && signedFor(q) == "s3" && speaksREST(q) {
		return reads
	}
	return readsAtAWS(q, awsReadPaths)
}

// readsAtAWS wants no query, since to S3 any path is an object's, and ?uploads begins to write it.
func readsAtAWS(q request, readPaths *regexp.Regexp) effect {
	if q.at(readPaths) && q.URL.RawQuery == "" && speaksREST(q) {
		return reads
	}
	return writes
}

// speaksREST rules out a request that another service would run by its name, whatever its path.
func speaksREST(q request) bool {
	return q.Header["X-Amz-Target"] == nil && !claimsForm(q) && !cborPath.MatchString(q.URL.Path) && !customerHost.MatchString(q.Host)
}
