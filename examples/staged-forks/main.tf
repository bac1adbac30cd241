terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "forge_address" {
  description = "Where the example code host listens, as hostd sees it."
  type        = string
  default     = "127.0.0.1:8403"
}

variable "mail_address" {
  description = "Where the example mail server listens, as hostd sees it."
  type        = string
  default     = "127.0.0.1:8426"
}

resource "cairn_secret" "mail" {
  name             = "staged-forks-mail"
  value_wo         = "not-a-real-password"
  value_wo_version = 1
}

resource "cairn_policy" "attempts" {
  name = "staged-forks"

  rule {
    name       = "forge"
    host       = "forge.example.com"
    connect_to = var.forge_address
    route {
      method = "POST"
      path   = "/v1/pulls"
      # The agent looks for a number in the answer.
      provisional {
        body = jsonencode({ number = "{id}" })
      }
    }
  }

  rule {
    name       = "mail"
    host       = "mail.example.com"
    protocol   = "smtp"
    connect_to = var.mail_address
    recipients = ["team@example.com"]
    credential {
      secret_id       = cairn_secret.mail.id
      username        = "agent"
      allow_plaintext = true # the example mail server has no TLS
    }
  }
}
