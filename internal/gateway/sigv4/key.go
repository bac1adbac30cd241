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
		Expiration                                 time.Time
	}
	if !strings.HasPrefix(secret, "{") {
		given.SecretAccessKey = secret
	} else if json.Unmarshal([]byte(secret), &given) != nil || given.SecretAccessKey == "" {
		return aws.Credentials{}, errors.New("is not JSON with AccessKeyId and SecretAccessKey")
	}
	id = cmp.Or(given.AccessKeyID, id)
	switch {
	case !api.IsAWSKeyID(id):
		return aws.Credentials{}, errors.New("has no valid AccessKeyId, which it needs unless its rule has access_key_id")
	case !given.Expiration.IsZero() && now.After(given.Expiration):
		return aws.Credentials{}, errors.New("is past its Expiration")
	}
	return aws.Credentials{AccessKeyID: id, SecretAccessKey: given.SecretAccessKey, SessionToken: given.SessionToken}, nil
}
