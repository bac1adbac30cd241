terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "required" {
  description = "Names of checkpoints that must exist."
  type        = set(string)
  default     = []
}

module "watch" {
  source   = "../modules/drift-watch"
  required = var.required
  verify   = "full"
}

output "watched" {
  description = "The integrity of each checkpoint, by name."
  value       = module.watch.watched
}
