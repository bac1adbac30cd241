package catalog

// Credential is a secret that the gateway adds to requests, signs them with, or gets tokens by.
//
// Only a static one has a Header or a Username. So a hostd that knows no Type finds any
// other invalid, and does not send its secret as it is.
type Credential struct {
	SecretID       string `json:"secret_id"`
	Header         string `json:"header,omitempty"`
	Prefix         string `json:"prefix,omitempty"`
	Username       string `json:"username,omitempty"`
	Env            string `json:"env,omitempty"`
	AllowPlaintext bool   `json:"allow_plaintext,omitempty"`
	Type           string `json:"type,omitempty"`

	AccessKeyID string `json:"access_key_id,omitempty"`
	Region      string `json:"region,omitempty"`
	Service     string `json:"service,omitempty"`

	TokenURL    string            `json:"token_url,omitempty"`
	ClientID    string            `json:"client_id,omitempty"`
	GrantType   string            `json:"grant_type,omitempty"`
	Scopes      []string          `json:"scopes,omitempty"`
	TokenParams map[string]string `json:"token_params,omitempty"`

	AppID          string            `json:"app_id,omitempty"`
	InstallationID string            `json:"installation_id,omitempty"`
	APIURL         string            `json:"api_url,omitempty"`
	Repositories   []string          `json:"repositories,omitempty"`
	Permissions    map[string]string `json:"permissions,omitempty"`
}
