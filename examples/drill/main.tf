# After `terraform apply`:
#
#   cairn drill --template drill --policy drill --responses responses.json -- agent inv-1001
#
# No service has to exist: the drill answers the writes, and responses.json the read.

terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

resource "cairn_template" "agent" {
  name       = "drill"
  image      = "builtin"
  memory_mib = 256

  file {
    path   = "/usr/local/bin/agent"
    source = "${path.module}/agent.sh"
    mode   = "0755"
  }
}

resource "cairn_secret" "pay" {
  name             = "drill"
  value_wo         = "not-a-real-key"
  value_wo_version = 1
}

resource "cairn_policy" "agent" {
  name = "drill"

  rule {
    name = "pay"
    host = "pay.example.com"
    credential {
      secret_id       = cairn_secret.pay.id
      header          = "Authorization"
      prefix          = "Bearer "
      allow_plaintext = true # the example agent speaks plain HTTP
    }
    route {
      method = "POST"
      path   = "/v1/charges"
      key    = ["body.invoice"]
    }
  }

  rule {
    name = "mail"
    host = "mail.example.com"
  }
}
