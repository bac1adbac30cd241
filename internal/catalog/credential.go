package catalog

// Credential is a secret that the gateway adds to requests.
type Credential struct {
	SecretID       string `json:"secret_id"`
	Header         string `json:"header,omitempty"`
	Prefix         string `json:"prefix,omitempty"`
	Username       string `json:"username,omitempty"`
	Env            string `json:"env,omitempty"`
	AllowPlaintext bool   `json:"allow_plaintext,omitempty"`
}
