package api

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestACredentialTakesOnlyItsTypesAttributes(t *testing.T) {
	const (
		aws    = `"type":"aws_sigv4",`
		oauth  = `"type":"oauth2","client_id":"me","token_url":"https://id.example.com/token?p=1",`
		gitHub = `"type":"github_app","app_id":"Iv1.a2","installation_id":"42",`
	)
	for attributes, want := range map[string]string{
		`"type":"static","header":"X"`:                                  "",
		`"type":"aws","region":"r"`:                                     "type",
		`"header":"X","region":"r","scopes":["a"],"app_id":"1"`:         "region app_id scopes",
		aws + `"access_key_id":"AKIA1","region":"auto","service":"s3"`:  "",
		aws + `"header":"X","prefix":"p","username":"u"`:                "header prefix username",
		aws + `"access_key_id":"a/b","region":"a b","service":"s3/"`:    "access_key_id region service",
		aws + `"service":"s3"`:                                          "region",
		oauth + `"scopes":["a:b"],"token_params":{"audience":"x"}`:      "",
		oauth + `"grant_type":"refresh_token","env":"TOKEN"`:            "",
		oauth + `"grant_type":"refresh_token","scopes":["a"]`:           "scopes",
		oauth + `"grant_type":"password","header":"X"`:                  "header grant_type",
		oauth + `"scopes":["a b"],"token_params":{"client_secret":"x"}`: `scopes[0] token_params["client_secret"]`,
		oauth + `"token_url":"http://[::1]:8/t","allow_plaintext":true`: "",
		oauth + `"token_url":"http://id.example.com"`:                   "token_url",
		oauth + `"token_url":"https://me:hunter2@id.example.com"`:       "token_url",
		oauth + `"token_url":"https://id.example.com:99999"`:            "token_url",
		oauth + `"token_url":"id.example.com/token"`:                    "token_url",
		`"type":"oauth2"`:     "token_url client_id",
		`"type":"github_app"`: "app_id installation_id",
		gitHub + `"repositories":["a.b"],"permissions":{"contents":"read"}`: "",
		gitHub + `"repositories":["me/a"],"permissions":{"contents":"all"}`: `repositories[0] permissions["contents"]`,
		gitHub + `"installation_id":"../1","api_url":"ftp://example.com"`:   "installation_id api_url",
	} {
		c := &Credential{SecretID: "s"}
		if err := json.Unmarshal([]byte("{"+attributes+"}"), c); err != nil {
			t.Fatal(err)
		}
		err := EgressRule{Host: "pay", Credential: c}.Validate()
		if got := strings.ReplaceAll(faultyPaths(err), "credential.", ""); got != want || err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got faults at %q, want %q (%v)", attributes, got, want, err)
		}
	}
}

func TestEmailTakesOnlyAStaticCredential(t *testing.T) {
	for _, kind := range []string{CredentialAWS, CredentialOAuth2, CredentialGitHubApp} {
		err := EgressRule{Host: "mail", Protocol: ProtocolSMTP, Credential: &Credential{SecretID: "s", Type: kind, Username: "me"}}.Validate()
		if got := faultyPaths(err); got != "credential.type" {
			t.Errorf("%s: got faults at %q (%v)", kind, got, err)
		}
	}
}
