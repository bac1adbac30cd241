# Make one with `openssl rand -base64 32`, and give it to the receiver too.
variable "signing_key" {
  type      = string
  ephemeral = true
}

resource "cairn_secret" "signing" {
  name             = "signing"
  value_wo         = var.signing_key
  value_wo_version = 1
}

resource "cairn_webhook" "alerts" {
  name      = "alerts"
  url       = "https://ops.example.com/hooks/cairn"
  events    = ["action.in_doubt", "session.held", "session.crashed"]
  secret_id = cairn_secret.signing.id
}
