variable "session_id" {
  type = string
}

resource "cairn_exec" "count" {
  session_id = var.session_id

  # Values passed in env are never read by the shell as code.
  command            = ["sh", "-c", "grep -c -- \"$WORD\" /etc/passwd"]
  env                = { WORD = "root" }
  allowed_exit_codes = [0, 1]
  capture_output     = true

  timeouts {
    create = "1m"
  }
}

output "matches" {
  value = trimspace(cairn_exec.count.stdout)
}
