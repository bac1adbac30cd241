variable "template_id" {
  type = string
}

resource "cairn_ledger" "billing" {
  name                = "billing"
  retention           = "365d"
  deletion_protection = true
}

resource "cairn_session" "agent" {
  name        = "agent"
  template_id = var.template_id
  ledger_id   = cairn_ledger.billing.id
}
