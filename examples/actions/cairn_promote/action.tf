variable "winner" {
  type = string
}

# terraform apply -invoke=action.cairn_promote.winner -var winner=attempt-2
action "cairn_promote" "winner" {
  config {
    session_id = var.winner
  }
}
