data "cairn_sessions" "billing" {
  labels = { team = "billing" }
}

output "crashed" {
  value = [for s in data.cairn_sessions.billing.sessions : s.name if s.health == "crashed"]
}
