# Every release applies this, so it uses only what the first one had.
terraform {
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "service" { type = string }
variable "resting_state" { type = string }

resource "cairn_template" "base" {
  name       = "base"
  labels     = { team = "billing" }
  image      = "builtin"
  memory_mib = 128
  disk_mib   = 64
  env        = { MODE = "upgrade" }
  files      = { "/etc/note" = { content = "one\r\ntwo", mode = "0600" } }
  setup      = ["test -f /etc/note"]
  start      = ["sleep", "99999"]
  ready      = { command = ["true"] }
  on_restore = ["true"]
}

resource "cairn_secret" "pay" {
  name             = "pay"
  value_wo         = "kept-secret"
  value_wo_version = 1
}

resource "cairn_ledger" "billing" {
  name      = "billing"
  retention = "30d"
}

resource "cairn_policy" "agent" {
  name = "agent"
  egress = {
    pay = {
      host       = "pay.test"
      connect_to = var.service
      credential = { secret_id = cairn_secret.pay.id, header = "Authorization", allow_plaintext = true }
      routes = [
        { method = "POST", path = "/charges", key = ["body.invoice"] },
        { method = "POST", path = "/notes" },
        { method = "POST", path = "/refunds" },
      ]
    }
  }
}

resource "cairn_session" "agent" {
  name           = "agent"
  template_id    = cairn_template.base.id
  policy_id      = cairn_policy.agent.id
  ledger_id      = cairn_ledger.billing.id
  guest_metadata = { role = "payer" }
  idle_timeout   = "1d"
}

resource "cairn_exec" "think" {
  session_id     = cairn_session.agent.id
  command        = ["sh", "-c", "head -c 300000 /dev/urandom > /dev/shm/state; head -c 300000 /dev/urandom > /state; echo thought"]
  capture_output = true
}

resource "cairn_checkpoint" "unpaid" {
  name       = "unpaid"
  session_id = cairn_session.agent.id
  triggers   = { thought = cairn_exec.think.id }
}

resource "cairn_fork" "attempt" {
  name          = "attempt"
  checkpoint_id = cairn_checkpoint.unpaid.id
}

resource "cairn_restore" "incident" {
  request_id    = "incident"
  session_id    = cairn_fork.attempt.id
  checkpoint_id = cairn_checkpoint.unpaid.id
}

resource "cairn_session" "resting" {
  name          = "resting"
  template_id   = cairn_template.base.id
  policy_id     = cairn_policy.agent.id
  desired_state = var.resting_state
}

data "cairn_checkpoint" "unpaid" {
  name       = "unpaid"
  depends_on = [cairn_checkpoint.unpaid]
}

output "integrity" { value = data.cairn_checkpoint.unpaid.integrity }
