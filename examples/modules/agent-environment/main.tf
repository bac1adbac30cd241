resource "cairn_secret" "this" {
  for_each         = var.secrets
  name             = "${var.name}-${each.key}"
  value_wo         = lookup(var.secret_values, each.key, null)
  value_wo_version = coalesce(lookup(each.value, "version", null), 1)
  expires_at       = lookup(each.value, "expires_at", null)
  labels           = var.labels

  # A secret that is dropped can go only once the policy has stopped using it.
  lifecycle {
    create_before_destroy = true
  }
}

resource "cairn_policy" "this" {
  name   = var.name
  labels = var.labels

  dynamic "rule" {
    for_each = local.rules
    content {
      name               = rule.key
      host               = lookup(rule.value, "host", null)
      ports              = lookup(rule.value, "ports", null)
      mode               = lookup(rule.value, "mode", null)
      connect_to         = lookup(rule.value, "connect_to", null)
      ca_cert            = lookup(rule.value, "ca_cert", null)
      presets            = lookup(rule.value, "presets", null)
      other_writes       = lookup(rule.value, "other_writes", null)
      lane               = lookup(rule.value, "lane", null)
      on_divergence      = lookup(rule.value, "on_divergence", null)
      no_effect_statuses = lookup(rule.value, "no_effect_statuses", null)
      doubt_statuses     = lookup(rule.value, "doubt_statuses", null)
      protocol           = lookup(rule.value, "protocol", null)
      recipients         = lookup(rule.value, "recipients", null)
      websockets         = lookup(rule.value, "websockets", null)
      no_effect_body     = lookup(rule.value, "no_effect_body", null)
      record_requests    = lookup(rule.value, "record_requests", null)

      dynamic "credential" {
        for_each = rule.value.credential
        content {
          secret_id       = cairn_secret.this[credential.value.secret].id
          header          = lookup(credential.value, "header", null)
          prefix          = lookup(credential.value, "prefix", null)
          username        = lookup(credential.value, "username", null)
          env             = lookup(credential.value, "env", null)
          allow_plaintext = lookup(credential.value, "allow_plaintext", null)
          type            = lookup(credential.value, "type", null)
          access_key_id   = lookup(credential.value, "access_key_id", null)
          region          = lookup(credential.value, "region", null)
          service         = lookup(credential.value, "service", null)
          token_url       = lookup(credential.value, "token_url", null)
          client_id       = lookup(credential.value, "client_id", null)
          grant_type      = lookup(credential.value, "grant_type", null)
          scopes          = lookup(credential.value, "scopes", null)
          token_params    = lookup(credential.value, "token_params", null)
          app_id          = lookup(credential.value, "app_id", null)
          installation_id = lookup(credential.value, "installation_id", null)
          api_url         = lookup(credential.value, "api_url", null)
          repositories    = lookup(credential.value, "repositories", null)
          permissions     = lookup(credential.value, "permissions", null)
        }
      }

      dynamic "route" {
        for_each = rule.value.routes
        content {
          method     = lookup(route.value, "method", null)
          path       = lookup(route.value, "path", null)
          operation  = lookup(route.value, "operation", null)
          treat_as   = lookup(route.value, "treat_as", null)
          key        = lookup(route.value, "key", null)
          key_window = lookup(route.value, "key_window", null)
          ignore     = lookup(route.value, "ignore", null)

          dynamic "reconcile" {
            for_each = [for given in [lookup(route.value, "reconcile", null)] : given if given != null]
            content {
              path         = lookup(reconcile.value, "path", null)
              found        = lookup(reconcile.value, "found", null)
              absent_after = lookup(reconcile.value, "absent_after", null)
            }
          }
        }
      }

      dynamic "upstream_idempotency" {
        for_each = rule.value.upstream_idempotency
        content {
          header = lookup(upstream_idempotency.value, "header", null)
          window = lookup(upstream_idempotency.value, "window", null)
        }
      }
    }
  }

  lifecycle {
    precondition {
      condition     = length(local.unknown_keys) == 0
      error_message = "The egress variable has no such setting as ${join(" or ", local.unknown_keys)}. Check its spelling against cairn_policy's rule block."
    }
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
