variable "checkpoint_id" {
  type = string
}

# Three attempts at one task. If several make the same payment, it happens once.
resource "cairn_fork" "attempt" {
  for_each       = toset(["careful", "quick", "cheap"])
  name           = "attempt-${each.key}"
  checkpoint_id  = var.checkpoint_id
  guest_metadata = { strategy = each.key }
}

# An evaluation, which should really act, and is not worth keeping afterwards.
resource "cairn_fork" "trial" {
  name_prefix   = "trial-"
  checkpoint_id = var.checkpoint_id
  ledger_mode   = "independent"
  ttl           = "2h"
  on_destroy    = "purge"
}
