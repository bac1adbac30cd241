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

output "template_id" {
  value = cairn_template.this.id
}
