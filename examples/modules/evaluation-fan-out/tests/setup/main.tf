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
  name_prefix = "module-test-"
  template_id = cairn_template.this.id
  on_destroy  = "purge"
}

resource "cairn_exec" "prepare" {
  session_id = cairn_session.this.id
  command    = ["sh", "-c", "printf prepared > /dev/shm/log"]
}

resource "cairn_checkpoint" "this" {
  name_prefix = "module-test-"
  session_id  = cairn_exec.prepare.session_id
  on_destroy  = "purge"
}

output "checkpoint_id" {
  value = cairn_checkpoint.this.id
}
