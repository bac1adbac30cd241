variables {
  name          = "module-test"
  checkpoint_id = "ckp_aaaaaaaaaaaaaaaaaaaa"
  command       = ["sh", "-c", "printf ' %s' \"$WORD\" >> /dev/shm/log; cat /dev/shm/log; exit \"$CODE\""]
  cases = {
    good = { WORD = "one", CODE = "0" }
    bad  = { WORD = "two", CODE = "3" }
  }
}

run "refuses_bad_input" {
  command = plan
  variables {
    cases       = {}
    ledger_mode = "both"
  }
  expect_failures = [var.cases, var.ledger_mode]
}

run "setup" {
  module {
    source = "./tests/setup"
  }
}

run "each_case_starts_from_the_checkpoint" {
  variables {
    checkpoint_id = run.setup.checkpoint_id
  }
  assert {
    condition     = output.results["good"].stdout == "prepared one" && output.results["bad"].stdout == "prepared two"
    error_message = "A case lacks the checkpoint's state, or saw another's."
  }
  assert {
    condition     = join(",", output.failed) == "bad" && output.results["bad"].exit_code == 3
    error_message = "The failing case was not reported."
  }
}

run "a_changed_case_starts_afresh" {
  variables {
    checkpoint_id = run.setup.checkpoint_id
    cases = {
      good = { WORD = "one", CODE = "0" }
      bad  = { WORD = "three", CODE = "0" }
    }
  }
  assert {
    condition     = output.results["bad"].stdout == "prepared three" && length(output.failed) == 0
    error_message = "The changed case did not run in a new fork."
  }
  assert {
    condition     = output.results["good"].session_id == run.each_case_starts_from_the_checkpoint.results["good"].session_id
    error_message = "The unchanged case was run again."
  }
}
