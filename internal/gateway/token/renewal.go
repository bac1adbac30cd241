package token

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const savePause = 250 * time.Millisecond

// Renewals keeps, in etcd, what a project's refresh tokens were last exchanged for.
//
// Many services replace a refresh token at each use, and revoke the grant if an old
// one comes back. Some also end the last access token. So hosts take turns, and share both.
//
// A renewal goes by the refresh token that the operator gave, and not by its secret, of
// which a drill makes copies. It is encrypted under a key that needs that token, so it
// is of no use to anyone once the secret has been changed or deleted.
type Renewals struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
	Project string
}

// renewal is stored as JSON, under AES-256-GCM with the nonce first.
type renewal struct {
	RefreshToken string `json:"refresh_token"`
	Access       Token  `json:"access"`
	// Client is a sum of the endpoint, the client and its secret that got Access.
	Client string `json:"client"`
}

type refreshSecret struct {
	RefreshToken string `json:"refresh_token"`
	ClientSecret string `json:"client_secret"`
}

// parseRefreshSecret returns no RefreshToken if there is none.
func parseRefreshSecret(secret string) (given refreshSecret) {
	if !strings.HasPrefix(secret, "{") {
		return refreshSecret{RefreshToken: secret}
	}
	if json.Unmarshal([]byte(secret), &given) != nil {
		return refreshSecret{}
	}
	return given
}

// Refresh gets tokens with a secret that is a refresh token, or JSON with one and a client's secret.
func (r Renewals) Refresh(client *http.Client, c *api.Credential, secret string) Mint {
	return func(ctx context.Context, stale string) (Token, error) {
		given := parseRefreshSecret(secret)
		if given.RefreshToken == "" {
			return Token{}, &Failure{Reason: "it is not JSON with refresh_token and client_secret"}
		}
		place, err := r.place(given.RefreshToken)
		if err != nil {
			return Token{}, err
		}
		waiting, cancel := context.WithTimeout(ctx, exchangeTimeout)
		defer cancel()
		unlock, err := r.Catalog.LockRenewal(waiting, place.name)
		if err != nil {
			return Token{}, unavailable(err)
		}
		defer unlock()
		last, err := place.load(waiting, given.RefreshToken)
		if err != nil {
			return Token{}, err
		}
		next := renewal{Client: r.Key.Sum("renewal client", []byte(c.TokenURL+"\x00"+c.ClientID+"\x00"+given.ClientSecret))}
		if last.Client == next.Client && last.Access.Value != stale && time.Now().Before(last.Access.RenewAt) {
			return last.Access, nil
		}
		// Once the refresh token has left, its successor is wanted even if hostd is stopping.
		answer, err := refresh(context.WithoutCancel(ctx), client, c, given.ClientSecret, last.RefreshToken)
		if err != nil {
			return Token{}, err
		}
		next.RefreshToken = answer.RefreshToken
		access, unusable := newToken(answer.AccessToken, answer.Expiry)
		next.Access = access
		if err := place.save(ctx, next); err != nil {
			return Token{}, err
		}
		return access, unusable
	}
}

// place is where one renewal is kept.
type place struct {
	catalog       *catalog.Catalog
	project, name string
	aead          cipher.AEAD
	// revision is set by load.
	revision int64
}

func (r Renewals) name(first string) string {
	return r.Key.Sum("renewal name", []byte(r.Project+"\x00"+first))
}

func (r Renewals) place(first string) (*place, error) {
	key, _ := hex.DecodeString(r.Key.Sum("renewal key", []byte(r.Project+"\x00"+first))) // a sum is hex
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &place{catalog: r.Catalog, project: r.Project, name: r.name(first), aead: aead}, err
}

func (p *place) load(ctx context.Context, first string) (renewal, error) {
	last := renewal{RefreshToken: first}
	sealed, revision, err := p.catalog.Renewal(ctx, p.name)
	if err != nil {
		return last, unavailable(err)
	}
	p.revision = revision
	if sealed == nil {
		return last, nil
	}
	plain, err := p.aead.Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &last) != nil {
		return last, &Failure{Reason: "the record of its latest refresh token is damaged"}
	}
	return last, nil
}

// save tries until ctx ends, since the refresh token before this one may be spent.
func (p *place) save(ctx context.Context, next renewal) error {
	plain, err := json.Marshal(next)
	if err != nil {
		return err
	}
	sealed := p.aead.Seal(nil, nil, plain, nil)
	for {
		err := p.catalog.SaveRenewal(context.WithoutCancel(ctx), p.project, p.name, p.revision, sealed)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return &Failure{Reason: "its new refresh token could not be stored, and may be lost", Detail: err.Error()}
		case <-time.After(savePause):
		}
	}
}

func unavailable(err error) error {
	return &Failure{Reason: "its latest refresh token cannot be had from etcd now", Detail: err.Error()}
}
