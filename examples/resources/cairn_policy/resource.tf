variable "payments_secret_id" {
  type = string
}

resource "cairn_policy" "agent" {
  name = "agent"

  egress = {
    payments = {
      host       = "pay.example.com"
      credential = { secret_id = var.payments_secret_id, header = "Authorization", prefix = "Bearer " }

      # One charge for each invoice. Writes that are not listed are refused.
      routes = [
        { method = "POST", path = "/v1/charges", key = ["body.invoice"] },
        { method = "POST", path = "/v1/search", treat_as = "read" },
      ]
    }

    docs = {
      host         = "*.example.org"
      other_writes = "deny"
    }
  }
}
