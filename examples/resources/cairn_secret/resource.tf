variable "payments_key" {
  type      = string
  ephemeral = true
  default   = null # needed only when the version changes
}

resource "cairn_secret" "payments" {
  name             = "payments"
  value_wo         = var.payments_key
  value_wo_version = 1
}
