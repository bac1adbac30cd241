data "cairn_proposals" "waiting" {
  state = "pending"
}

output "to_decide" {
  value = { for p in data.cairn_proposals.waiting.proposals : p.id => "${p.method} ${p.origin}${p.path}" }
}
