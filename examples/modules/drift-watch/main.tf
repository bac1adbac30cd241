data "cairn_checkpoints" "watched" {
  labels = var.labels
  verify = var.verify
}

data "cairn_actions" "in_doubt" {
  state = "in_doubt"
}

locals {
  checkpoints = data.cairn_checkpoints.watched.checkpoints

  problems = concat(
    [for c in local.checkpoints : "checkpoint ${c.name} is ${c.integrity}: ${c.integrity_cause}" if c.integrity != "ok"],
    [for name in setsubtract(var.required, local.checkpoints[*].name) : "checkpoint ${name} is gone: it was deleted, renamed or relabelled"],
    [for a in data.cairn_actions.in_doubt.actions : "action ${a.id} is in doubt: ${a.method} ${a.origin}${a.path}"],
  )
}
