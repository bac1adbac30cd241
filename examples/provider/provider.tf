terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

# With no settings, the provider uses the local hostd and the project "default".
provider "cairn" {
  project = "billing"
}

resource "cairn_template" "base" {
  name       = "base"
  image      = "builtin"
  memory_mib = 256
}

resource "cairn_session" "agent" {
  name        = "agent"
  template_id = cairn_template.base.id
}
