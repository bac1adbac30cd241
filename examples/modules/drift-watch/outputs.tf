output "problems" {
  description = "One sentence for each damaged or missing checkpoint, and each action in doubt."
  value       = local.problems

  # A failed check block would only warn, and the plan would still exit with 0.
  precondition {
    condition     = !var.fail || length(local.problems) == 0
    error_message = join("\n", concat(["Cairn needs attention:"], local.problems))
  }
}

output "watched" {
  description = "The integrity of each checkpoint, by name."
  value       = { for c in local.checkpoints : c.name => c.integrity }
}
