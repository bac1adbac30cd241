output "results" {
  description = "Each case's fork, exit code and standard output."
  value = {
    for name, run in cairn_exec.case : name => { session_id = run.session_id, exit_code = run.exit_code, stdout = run.stdout }
  }
}

output "failed" {
  description = "The names of the cases that did not exit with 0."
  value       = [for name, run in cairn_exec.case : name if run.exit_code != 0]
}
