variable "session_id" {
  type = string
}

data "cairn_checkpoint" "good" {
  name = "last-known-good"
}

resource "cairn_restore" "incident" {
  # Only a new value here rolls the session back again.
  request_id    = "incident-1042"
  session_id    = var.session_id
  checkpoint_id = data.cairn_checkpoint.good.id
}

output "not_undone" {
  value = cairn_restore.incident.actions_not_undone
}
