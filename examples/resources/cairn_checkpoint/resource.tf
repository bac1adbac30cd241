variable "session_id" {
  type = string
}

resource "cairn_exec" "prepare" {
  session_id = var.session_id
  command    = ["sh", "-c", "echo warm > /dev/shm/cache"]
}

resource "cairn_checkpoint" "prepared" {
  name       = "prepared"
  session_id = var.session_id

  # Captured after the command, and again whenever it runs again.
  triggers = { prepare = cairn_exec.prepare.id }
}
