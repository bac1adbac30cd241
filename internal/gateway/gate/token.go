package gate

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"regexp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/token"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

const (
	maxTokenHeadBytes = 64 << 10
	// gitUser is the user whose password is an installation's token.
	gitUser = "x-access-token"
)

// gitPath matches the requests of git and Git LFS, for which GitHub takes a token only by HTTP Basic.
var gitPath = regexp.MustCompile(`/(info/refs|git-upload-pack|git-receive-pack)$|\.git/info/lfs/`)

type tokenCache = token.Cache

// bearer gets the rule's token.
func (t *Grant) bearer(ctx context.Context, rule *policy.Rule, secret string) (addProof, *api.Refusal) {
	h, c := t.host, rule.Credential
	source := h.tokens.Source(t.tokenKey(rule, secret))
	value, err := source.Get(ctx, &h.Tasks, func(stale string) (token.Token, error) {
		minted, err := t.mint(rule, secret)(h.Life, stale)
		if err == nil {
			return minted, nil
		}
		failure := tokenFailure(err, secret)
		h.Log.Warn("gateway: could not get a token", "project", t.project, "rule", rule.Name, "secret", t.SecretName(c.SecretID),
			"reason", failure.Reason, "detail", Clip(failure.Detail, 512))
		return minted, failure
	})
	if err != nil {
		return nil, Refuse(api.RefusedCredential, "The secret %q gave no token, because %v, so this request was not sent: try again in a minute, and then ask an operator to check it.", t.SecretName(c.SecretID), err)
	}
	return func(req *http.Request) (Proof, *api.Refusal) {
		secrets := append(source.Recent(), value)
		req.Header.Set("Authorization", "Bearer "+value)
		if c.Type == api.CredentialGitHubApp && gitPath.MatchString(req.URL.Path) {
			req.SetBasicAuth(gitUser, value)
			secrets = append(secrets, basicPair(gitUser, value))
		}
		return Proof{Secrets: redact.New(secrets...), reject: func() { source.Reject(value) }}, nil
	}, nil
}

// tokenKey is the same for a project's rules that would get the same tokens.
func (t *Grant) tokenKey(rule *policy.Rule, secret string) string {
	c := *rule.Credential
	c.SecretID, c.Env = "", ""
	identity, _ := json.Marshal([]any{t.project, secret, c, rule.CACert, rule.ConnectTo}) // it is all text
	return t.host.Key.Sum("token", identity)
}

func (t *Grant) mint(rule *policy.Rule, secret string) token.Mint {
	switch c, client := rule.Credential, t.tokenClient(rule); {
	case c.Type == api.CredentialGitHubApp:
		return token.GitHubApp(client, c, secret)
	case c.GrantType == api.GrantRefreshToken:
		return token.Renewals{Catalog: t.host.Catalog, Key: t.host.Key, Project: t.project}.Refresh(client, c, secret)
	default:
		return token.ClientCredentials(client, c, secret)
	}
}

// tokenClient reaches only what a rule could. It follows no redirect, which could take the secret elsewhere.
func (t *Grant) tokenClient(rule *policy.Rule) *http.Client {
	dial := func(ctx context.Context, _, address string) (conn net.Conn, err error) {
		host, port := SplitAddress(address)
		host = api.CanonicalHost(host)
		if t.Policy.Match(host, port) == rule {
			conn, err = t.host.Dial(ctx, rule, host, port)
		} else {
			conn, err = t.host.Dialer.Connect(ctx, upstream.Target{Host: host, Port: port})
		}
		if err != nil {
			return nil, unreachableEndpoint(err)
		}
		return conn, nil
	}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxTokenHeadBytes,
			TLSClientConfig: &tls.Config{RootCAs: rule.Roots, MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: handshakeTimeout,
		},
	}
}

func unreachableEndpoint(err error) *token.Failure {
	if errors.Is(err, upstream.ErrPrivate) {
		return &token.Failure{Reason: "its token endpoint has a private address that hostd's --allow-private-egress does not allow"}
	}
	return &token.Failure{Reason: "its token endpoint could not be reached (" + Cause(err) + ")"}
}

// tokenFailure keeps from the guest whatever a token endpoint may have said.
func tokenFailure(err error, secret string) *token.Failure {
	if failure, ok := errors.AsType[*token.Failure](err); ok {
		return failure
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return unreachableEndpoint(err)
	}
	return &token.Failure{Reason: "its token endpoint gave no answer with a token in it", Detail: redact.New(secret).String(err.Error())}
}
