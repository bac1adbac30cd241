package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// Keys are an S3 access key.
type Keys struct{ ID, Secret, Token string }

// String hides the secret from logs.
func (k Keys) String() string { return "an access key" }

// Save writes the keys as the default profile of a credentials file that only its owner can read.
func (k Keys) Save(path string) error {
	if strings.ContainsAny(k.ID+k.Secret+k.Token, "`\r\n") {
		return errors.New("an S3 access key cannot hold a backquote or a line break")
	}
	// The backquotes keep # and ; from starting a comment.
	text := fmt.Sprintf("[default]\naws_access_key_id = `%s`\naws_secret_access_key = `%s`\naws_session_token = `%s`\n", k.ID, k.Secret, k.Token)
	return renameio.WriteFile(path, []byte(text), 0o600, renameio.WithStaticPermissions(0o600))
}

func (c S3Config) credentials() (*credentials.Credentials, error) {
	switch {
	case c.InstanceRole:
		return credentials.NewIAM(""), nil
	case c.Keys.ID != "" && c.Keys.Secret != "":
		return credentials.NewStaticV4(c.Keys.ID, c.Keys.Secret, c.Keys.Token), nil
	case c.Keys != Keys{}:
		return nil, errors.New("half of its access key is missing: set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	case c.CredentialsFile == "":
		return nil, errors.New("it has no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or pass --store-credentials or --store-instance-role")
	}
	file := &credentialsFile{path: c.CredentialsFile, profile: cmp.Or(c.Profile, "default")}
	_, err := file.Retrieve()
	return credentials.New(file), err
}

// A credentialsFile follows its file, so that keys can be rotated under a running pager.
type credentialsFile struct {
	path, profile string

	mu      sync.Mutex
	read    os.FileInfo
	expires time.Time
}

func (f *credentialsFile) Retrieve() (credentials.Value, error) {
	return f.RetrieveWithCredContext(nil)
}

func (f *credentialsFile) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	info, err := os.Stat(f.path)
	if err != nil {
		// As text, so that it cannot pass for a missing object.
		return credentials.Value{}, errors.New("read its credentials: " + err.Error())
	}
	value, err := (&credentials.FileAWSCredentials{Filename: f.path, Profile: f.profile}).RetrieveWithCredContext(cc)
	if err != nil || value.AccessKeyID == "" {
		// The parser's own errors quote the file.
		return credentials.Value{}, fmt.Errorf("%s gives no credentials: it needs a section [%s] with aws_access_key_id and aws_secret_access_key", f.path, f.profile)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.read, f.expires = info, value.Expiration
	return value, nil
}

func (f *credentialsFile) IsExpired() bool {
	info, err := os.Stat(f.path)
	f.mu.Lock()
	defer f.mu.Unlock()
	changed := err == nil && (!os.SameFile(info, f.read) || !info.ModTime().Equal(f.read.ModTime()))
	return changed || !f.expires.IsZero() && time.Until(f.expires) < time.Minute
}
