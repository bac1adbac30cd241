resource "cairn_template" "base" {
  name       = "base"
  labels     = { team = "billing" }
  image      = "builtin"
  memory_mib = 128
  disk_mib   = 64
  env        = { MODE = "fixture" }
  files      = { "/etc/note" = { content = "hello", mode = "0600" } }
  setup      = ["test -f /etc/note"]
  start      = ["sleep", "9999"]
  ready      = { command = ["true"] }
  on_restore = ["true"]
  shared     = true
}

resource "cairn_secret" "pay" {
  name             = "pay"
  value_wo         = "recorded-secret"
  value_wo_version = 1
}

resource "cairn_ledger" "billing" {
  name      = "billing"
  retention = "3650d"
}

resource "cairn_policy" "agent" {
  name = "agent"
  egress = {
    pay = {
      host       = "pay.test"
      connect_to = "127.0.0.1:9"
      credential = { secret_id = cairn_secret.pay.id, header = "Authorization", allow_plaintext = true }
      routes     = [{ method = "POST", path = "/charges", key = ["body.invoice"] }]
    }
  }
}

resource "cairn_session" "agent" {
  name           = "agent"
  template_id    = cairn_template.base.id
  policy_id      = cairn_policy.agent.id
  ledger_id      = cairn_ledger.billing.id
  guest_metadata = { role = "payer" }
  idle_timeout   = "1h"
}

resource "cairn_exec" "prepare" {
  session_id     = cairn_session.agent.id
  command        = ["cat", "/etc/note"]
  capture_output = true
}

resource "cairn_checkpoint" "ready" {
  name       = "ready"
  session_id = cairn_session.agent.id
  triggers   = { prepared = cairn_exec.prepare.id }
}

resource "cairn_fork" "attempt" {
  name          = "attempt"
  checkpoint_id = cairn_checkpoint.ready.id
  ledger_mode   = "independent"
  desired_state = "suspended"
}

resource "cairn_restore" "incident" {
  request_id    = "incident"
  session_id    = cairn_fork.attempt.id
  checkpoint_id = cairn_checkpoint.ready.id
}
