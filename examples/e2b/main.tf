terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "payments_address" {
  description = "Where the example payment service listens, as hostd sees it."
  type        = string
  default     = "127.0.0.1:8402"
}

# E2B's SDKs start from the template "base" unless they name another.
resource "cairn_template" "base" {
  name       = "base"
  image      = "builtin"
  memory_mib = 256
}

# All that a sandbox can reach. Each write goes through the ledger.
resource "cairn_policy" "payments" {
  name = "payments"

  rule {
    name       = "pay"
    host       = "pay.example.com"
    connect_to = var.payments_address
    route {
      method = "POST"
      path   = "/v1/charges"
    }
  }
}
