resource "cairn_fork" "case" {
  for_each       = var.cases
  name           = "${var.name}-${each.key}"
  checkpoint_id  = var.checkpoint_id
  policy_id      = var.policy_id
  ledger_mode    = var.ledger_mode
  guest_metadata = { case = each.key }
  labels         = { evaluation = var.name }

  idle_timeout = "1m"
  ttl          = var.ttl
  # A fork holds nothing that the checkpoint and the command cannot make again.
  on_destroy = "purge"

  # A case that changes must start from the checkpoint, not from its own last run.
  lifecycle {
    replace_triggered_by = [terraform_data.input[each.key]]
  }
}

resource "terraform_data" "input" {
  for_each = var.cases
  # Line endings are no change, here as in cairn_exec.
  input = {
    command = tolist([for argument in var.command : replace(argument, "\r\n", "\n")])
    env     = length(each.value) == 0 ? each.value : tomap({ for name, value in each.value : name => replace(value, "\r\n", "\n") })
  }
}

resource "cairn_exec" "case" {
  for_each       = var.cases
  session_id     = cairn_fork.case[each.key].id
  command        = var.command
  env            = each.value
  capture_output = true
  # A case that fails is a result, not an error.
  allowed_exit_codes = range(256)
}
