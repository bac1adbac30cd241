variables {
  name           = "module-test"
  template_id    = "tpl_aaaaaaaaaaaaaaaaaaaa"
  guest_metadata = { team = "billing" }
  secrets        = { pay = {} }
  secret_values  = { pay = "first-value" }
  egress = {
    pay  = { host = "pay.example.com", credential = { secret = "pay", header = "Authorization", env = "PAY_KEY" } }
    docs = { host = "docs.example.com", other_writes = "deny" }
    crm = {
      host       = "crm.example.com"
      credential = { secret = "pay", type = "oauth2", token_url = "https://id.example.com/token", client_id = "agent", scopes = ["read"] }
    }
  }
}

run "refuses_bad_input" {
  command = plan
  variables {
    name         = "Not A Name"
    idle_timeout = "soon"
    egress       = { pay = { host = "pay.example.com", credential = { secret = "other", header = "Authorization" } } }
  }
  expect_failures = [var.name, var.idle_timeout, var.egress]
}

run "setup" {
  module {
    source = "./tests/setup"
  }
}

run "creates" {
  variables {
    template_id = run.setup.template_id
  }
  assert {
    condition     = one([for rule in cairn_policy.this.rule : rule.credential.secret_id if rule.name == "pay"]) == output.secret_ids["pay"]
    error_message = "The rule does not use the module's secret."
  }
  assert {
    condition     = one([for rule in cairn_policy.this.rule : rule.credential.scopes[0] if rule.name == "crm"]) == "read"
    error_message = "The rule lacks its credential's scopes."
  }
  assert {
    condition     = cairn_session.this.ledger_id == output.ledger_id && cairn_session.this.policy_id == output.policy_id
    error_message = "The session is not under the module's ledger and policy."
  }
}

run "rotates_in_place" {
  variables {
    template_id   = run.setup.template_id
    secrets       = { pay = { version = 2 } }
    secret_values = { pay = "second-value" }
  }
  assert {
    condition     = cairn_secret.this["pay"].revision == 2 && output.session_id == run.creates.session_id
    error_message = "The secret was not rotated, or the session was replaced."
  }
}

run "guest_sees_no_secret_and_no_other_host" {
  module {
    source = "./tests/inspect"
  }
  variables {
    session_id = run.creates.session_id
  }
  assert {
    condition     = strcontains(cairn_exec.look.stdout, "PAY_KEY=") && !strcontains(cairn_exec.look.stdout, "second-value")
    error_message = "The guest should have a placeholder, and not the secret."
  }
  assert {
    condition     = strcontains(cairn_exec.look.stdout, "billing") && strcontains(cairn_exec.look.stdout, "403")
    error_message = "The guest lacks its metadata, or was not refused a host outside its policy."
  }
}

run "drops_a_secret_with_its_rule" {
  variables {
    template_id   = run.setup.template_id
    secrets       = {}
    secret_values = {}
    egress        = { docs = { host = "docs.example.com" } }
  }
  assert {
    condition     = length(output.secret_ids) == 0 && output.session_id == run.creates.session_id
    error_message = "The secret remains, or the session was replaced."
  }
}
