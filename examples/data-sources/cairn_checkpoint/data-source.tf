data "cairn_checkpoint" "golden" {
  name = "golden"

  lifecycle {
    postcondition {
      condition     = self.integrity == "ok"
      error_message = "The checkpoint is ${self.integrity}: ${self.integrity_cause}"
    }
  }
}

output "actions_a_rollback_would_not_undo" {
  value = data.cairn_checkpoint.golden.actions_since
}
