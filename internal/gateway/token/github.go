package token

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

const (
	defaultGitHubAPI = "https://api.github.com"
	// GitHub refuses a JWT from the future, and one that has more than ten minutes to run.
	jwtBackdating = time.Minute
	jwtLife       = 5 * time.Minute
	// maxGitHubAnswerBytes is large because the answer describes each repository that was named.
	maxGitHubAnswerBytes = 8 << 20
)

// pemWrapping is all of a PEM file but its data, with a byte-order mark, and line breaks that are real or written as in JSON.
var pemWrapping = regexp.MustCompile(`-----[A-Z ]+-----|\\[rn]|[\s\x{feff}]`)

// GitHubApp gets an installation's tokens with the app's private key.
func GitHubApp(client *http.Client, c *api.Credential, secret string) Mint {
	return func(ctx context.Context, _ string) (Token, error) {
		key, err := parsePrivateKey(secret)
		if err != nil {
			return Token{}, &Failure{Reason: "it is not the RSA private key from a GitHub App's .pem file"}
		}
		now := time.Now()
		proof, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
			Issuer: c.AppID, IssuedAt: jwt.NewNumericDate(now.Add(-jwtBackdating)), ExpiresAt: jwt.NewNumericDate(now.Add(jwtLife)),
		}).SignedString(key)
		if err != nil {
			return Token{}, &Failure{Reason: "its private key cannot sign", Detail: err.Error()}
		}
		ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
		defer cancel()
		req, err := installationRequest(ctx, c, proof)
		if err != nil {
			return Token{}, err
		}
		resp, err := client.Do(req)
		if err != nil {
			return Token{}, err
		}
		defer resp.Body.Close()
		var answer struct {
			Token     string    `json:"token"`
			ExpiresAt time.Time `json:"expires_at"`
			Message   string    `json:"message"`
		}
		err = json.NewDecoder(io.LimitReader(resp.Body, maxGitHubAnswerBytes)).Decode(&answer)
		switch {
		case resp.StatusCode >= http.StatusMultipleChoices:
			return Token{}, refused(resp.StatusCode, redact.New(proof).String(answer.Message))
		case err != nil:
			return Token{}, err
		}
		return newToken(answer.Token, answer.ExpiresAt)
	}
}

func installationRequest(ctx context.Context, c *api.Credential, proof string) (*http.Request, error) {
	address, badURL := url.JoinPath(cmp.Or(c.APIURL, defaultGitHubAPI), "app/installations", c.InstallationID, "access_tokens")
	body, badBody := json.Marshal(struct {
		Repositories []string          `json:"repositories,omitempty"`
		Permissions  map[string]string `json:"permissions,omitempty"`
	}{c.Repositories, c.Permissions})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err := errors.Join(badURL, badBody, err); err != nil {
		return nil, err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + proof}, "Accept": {"application/vnd.github+json"},
		"Content-Type": {"application/json"}, "User-Agent": {"cairn"},
	}
	return req, nil
}

// parsePrivateKey reads a PEM file whatever has become of its line breaks.
func parsePrivateKey(secret string) (*rsa.PrivateKey, error) {
	der, err := base64.StdEncoding.DecodeString(pemWrapping.ReplaceAllString(secret, ""))
	if err != nil {
		return nil, err
	}
	return jwt.ParseRSAPrivateKeyFromPEM(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}
