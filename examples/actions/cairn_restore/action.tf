# terraform apply -invoke=action.cairn_restore.reset
action "cairn_restore" "reset" {
  config {
    session_id    = "agent"
    checkpoint_id = "last-known-good"
  }
}
