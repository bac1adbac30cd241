run "refuses_bad_input" {
  command = plan
  variables {
    image            = "registry.example.com/team/python:3.13"
    image_archive    = "python.tar"
    install_packages = false
    packages         = ["pandas"]
  }
  expect_failures = [var.image_archive, var.packages]
}

run "installs_from_pypi_by_default" {
  command = plan
  assert {
    condition     = length(cairn_policy.build) == 1 && anytrue([for step in cairn_template.this.setup : strcontains(step, "pip install")])
    error_message = "The build should run pip, under a policy of its own."
  }
}

run "installs_nothing_in_a_ready_made_image" {
  command = plan
  variables {
    image            = "registry.example.com/team/python:3.13"
    install_packages = false
  }
  assert {
    condition     = length(cairn_policy.build) == 0 && !anytrue([for step in cairn_template.this.setup : strcontains(step, "pip install")])
    error_message = "The build should have no policy, and not run pip."
  }
}
