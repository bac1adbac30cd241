resource "cairn_secret" "this" {
  for_each         = var.secrets
  name             = "${var.name}-${each.key}"
  value_wo         = lookup(var.secret_values, each.key, null)
  value_wo_version = each.value.version
  expires_at       = each.value.expires_at
  labels           = var.labels

  # A secret that is dropped can go only once the policy has stopped using it.
  lifecycle {
    create_before_destroy = true
  }
}

resource "cairn_policy" "this" {
  name   = var.name
  labels = var.labels
  egress = {
    for name, rule in var.egress : name => merge(rule, {
      credential = rule.credential == null ? null : {
        secret_id       = cairn_secret.this[rule.credential.secret].id
        header          = rule.credential.header
        prefix          = rule.credential.prefix
        username        = rule.credential.username
        env             = rule.credential.env
        allow_plaintext = rule.credential.allow_plaintext
      }
    })
  }
}

# Declared keys bind within a ledger, so this one outlasts replacements of the session.
resource "cairn_ledger" "this" {
  name      = var.name
  retention = var.retention
  labels    = var.labels
}

resource "cairn_session" "this" {
  name           = var.name
  template_id    = var.template_id
  policy_id      = cairn_policy.this.id
  ledger_id      = cairn_ledger.this.id
  idle_timeout   = var.idle_timeout
  guest_metadata = var.guest_metadata
  labels         = var.labels
}
