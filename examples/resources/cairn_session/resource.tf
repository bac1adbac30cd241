variable "template_id" {
  type = string
}

variable "policy_id" {
  type = string
}

resource "cairn_session" "agent" {
  name        = "agent"
  template_id = var.template_id
  policy_id   = var.policy_id

  # Paused while nobody needs it, and woken by the next command or request.
  idle_timeout = "10m"

  labels         = { team = "billing" }
  guest_metadata = { ticket = "T-1042" }
}
