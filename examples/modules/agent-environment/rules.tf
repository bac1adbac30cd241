locals {
  # What cairn_policy takes as blocks inside a rule, with the keys of each.
  parts = {
    credential = [
      "secret", "type", "header", "prefix", "username", "env", "allow_plaintext",
      "access_key_id", "region", "service",
      "token_url", "client_id", "grant_type", "scopes", "token_params",
      "app_id", "installation_id", "api_url", "repositories", "permissions",
    ]
    routes               = ["method", "path", "operation", "treat_as", "key", "key_window", "ignore", "reconcile"]
    upstream_idempotency = ["header", "window"]
  }
  reconcile_keys = ["path", "found", "absent_after"]
  rule_keys = concat(keys(local.parts), [
    "host", "ports", "mode", "connect_to", "ca_cert", "presets",
    "other_writes", "lane", "on_divergence", "no_effect_statuses", "doubt_statuses",
    "protocol", "recipients", "websockets", "no_effect_body", "record_requests",
  ])

  # Each part becomes a list, which is empty if it was left out.
  rules = {
    for name, rule in var.egress : name => merge(rule, {
      for part in keys(local.parts) : part => flatten([for given in [lookup(rule, part, null)] : given if given != null])
    })
  }

  unknown_keys = flatten([
    for name, rule in local.rules : [
      [for key in setsubtract(keys(rule), local.rule_keys) : "${name}.${key}"],
      [for part, known in local.parts : [
        for key in setsubtract(flatten([for given in rule[part] : keys(given)]), known) : "${name}.${part}.${key}"
      ]],
      [for route in rule.routes : [
        for key in setsubtract(keys(route.reconcile), local.reconcile_keys) : "${name}.routes.reconcile.${key}"
      ] if lookup(route, "reconcile", null) != null],
    ]
  ])
}
