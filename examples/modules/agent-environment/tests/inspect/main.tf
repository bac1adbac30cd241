terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "session_id" {
  type = string
}

resource "cairn_exec" "look" {
  session_id     = var.session_id
  command        = ["sh", "-c", "env; cat /run/cairn/identity.json; wget -O- http://elsewhere.example.com/ 2>&1 || true"]
  capture_output = true
}
