terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

resource "cairn_template" "this" {
  name_prefix = "module-test-"
  image       = "builtin"
  memory_mib  = 256
}

resource "cairn_session" "this" {
  name_prefix   = "module-test-"
  template_id   = cairn_template.this.id
  desired_state = "suspended"
  on_destroy    = "purge"
}

resource "cairn_checkpoint" "this" {
  for_each   = toset(["watched", "other"])
  name       = "module-test-${each.key}"
  session_id = cairn_session.this.id
  labels     = { module-test = each.key }
  on_destroy = "purge"
}
