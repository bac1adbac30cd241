data "cairn_actions" "doubts" {
  state = "in_doubt"
}

output "to_resolve" {
  value = { for a in data.cairn_actions.doubts.actions : a.id => a.detail }
}
