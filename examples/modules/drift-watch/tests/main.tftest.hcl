variables {
  labels   = { module-test = "watched" }
  required = ["module-test-watched"]
}

run "refuses_bad_input" {
  command = plan
  variables {
    verify = "thorough"
  }
  expect_failures = [var.verify]
}

run "setup" {
  module {
    source = "./tests/setup"
  }
}

run "passes_while_all_is_well" {
  command = plan
  assert {
    condition     = length(output.problems) == 0 && jsonencode(output.watched) == jsonencode({ module-test-watched = "ok" })
    error_message = "It should watch the one labelled checkpoint, and find it whole."
  }
}

run "fails_when_a_required_checkpoint_is_not_there" {
  command = plan
  variables {
    required = ["module-test-watched", "module-test-lost"]
  }
  expect_failures = [output.problems]
}

run "only_reports_if_asked" {
  command = plan
  variables {
    required = ["module-test-lost"]
    fail     = false
  }
  assert {
    condition     = strcontains(one(output.problems), "module-test-lost is gone")
    error_message = "The missing checkpoint was not reported."
  }
}
