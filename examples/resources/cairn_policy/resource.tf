variable "payments_secret_id" {
  type = string
}

resource "cairn_policy" "agent" {
  name = "agent"

  rule {
    name = "payments"
    host = "pay.example.com"

    credential {
      secret_id = var.payments_secret_id
      header    = "Authorization"
      prefix    = "Bearer "
    }

    # One charge for each invoice. Writes that are not listed are refused.
    route {
      method = "POST"
      path   = "/v1/charges"
      key    = ["body.invoice"]
    }
    route {
      method   = "POST"
      path     = "/v1/search"
      treat_as = "read"
    }
  }

  rule {
    name         = "docs"
    host         = "*.example.org"
    other_writes = "deny"
  }
}
