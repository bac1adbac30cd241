package token

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

var errorCodePattern = regexp.MustCompile(`^[a-z_]{1,64}$`)

// ClientCredentials gets tokens with a client's own secret.
func ClientCredentials(client *http.Client, c *api.Credential, secret string) Mint {
	config := &clientcredentials.Config{ClientID: c.ClientID, ClientSecret: secret, TokenURL: c.TokenURL, Scopes: c.Scopes, EndpointParams: url.Values{}}
	for name, value := range c.TokenParams {
		config.EndpointParams.Set(name, value)
	}
	return func(ctx context.Context, _ string) (Token, error) {
		ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), exchangeTimeout)
		defer cancel()
		given, err := config.Token(ctx)
		if err != nil {
			return Token{}, explain(err, c.ClientID, secret, "")
		}
		return newToken(given.AccessToken, given.Expiry)
	}
}

// refresh spends a refresh token. The answer has the one to use next.
func refresh(ctx context.Context, client *http.Client, c *api.Credential, clientSecret, refreshToken string) (*oauth2.Token, error) {
	config := &oauth2.Config{ClientID: c.ClientID, ClientSecret: clientSecret, Endpoint: oauth2.Endpoint{TokenURL: c.TokenURL}}
	if clientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, client), exchangeTimeout)
	defer cancel()
	given, err := config.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	if err != nil {
		return nil, explain(err, c.ClientID, clientSecret, refreshToken)
	}
	return given, nil
}

// explain replaces the library's account of a refusal, which quotes the whole answer.
func explain(err error, clientID, clientSecret, refreshToken string) error {
	refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return err
	}
	basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(clientID) + ":" + url.QueryEscape(clientSecret)))
	secrets := redact.New(clientSecret, refreshToken, basic)
	failure := refused(refusal.Response.StatusCode, secrets.String(refusal.ErrorDescription))
	if errorCodePattern.MatchString(refusal.ErrorCode) {
		failure.Reason += " " + secrets.String(refusal.ErrorCode)
	}
	return failure
}

func refused(status int, detail string) *Failure {
	return &Failure{Reason: fmt.Sprintf("its token endpoint answered %d", status), Detail: detail}
}
