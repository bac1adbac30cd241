data "cairn_session" "agent" {
  name = "agent"
}

output "asleep" {
  value = data.cairn_session.agent.state == "idle"
}
