output "session_id" {
  description = "The agent's session."
  value       = cairn_session.this.id
}

output "policy_id" {
  description = "Its policy, for other sessions and forks."
  value       = cairn_policy.this.id
}

output "ledger_id" {
  description = "The ledger that records its actions."
  value       = cairn_ledger.this.id
}

output "secret_ids" {
  description = "Each secret's ID, by its key in secrets."
  value       = { for name, secret in cairn_secret.this : name => secret.id }
}
