package sigv4

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// ParseKey reads a secret: the secret access key that goes with id, or the JSON that
// `aws configure export-credentials` prints. Its errors never quote the secret.
func ParseKey(id, secret string, now time.Time) (aws.Credentials, error) {
	var given struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 json.RawMessage
	}
	if !strings.HasPrefix(secret, "{") {
		given.SecretAccessKey = secret
	} else if json.Unmarshal([]byte(secret), &given) != nil || given.SecretAccessKey == "" {
		return aws.Credentials{}, errors.New("is not JSON with AccessKeyId and SecretAccessKey")
	}
	var expires time.Time
	if given.Expiration != nil {
		if err := expires.UnmarshalJSON(given.Expiration); err != nil {
			return aws.Credentials{}, errors.New(`has an Expiration that is not a time such as "2030-01-31T12:00:00Z"`)
		}
	}
	id = cmp.Or(given.AccessKeyID, id)
	switch {
	case !api.IsAWSKeyID(id):
		return aws.Credentials{}, errors.New("has no valid AccessKeyId, which it needs unless its rule has access_key_id")
	case !expires.IsZero() && now.After(expires):
		return aws.Credentials{}, errors.New("is past its Expiration")
	}
	return aws.Credentials{AccessKeyID: id, SecretAccessKey: given.SecretAccessKey, SessionToken: given.SessionToken}, nil
}
