terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "services_address" {
  description = "Where agent.py serves its stand-ins for the model and the payment service."
  type        = string
  default     = "127.0.0.1:8403"
}

resource "cairn_template" "tools" {
  name       = "agent-framework"
  image      = "builtin"
  memory_mib = 256
}

# All that the agent's tools can reach. Each write goes through the ledger.
resource "cairn_policy" "tools" {
  name = "agent-framework"

  rule {
    name       = "pay"
    host       = "pay.example.com"
    connect_to = var.services_address
    route {
      method = "POST"
      path   = "/v1/charges"
    }
  }
}
