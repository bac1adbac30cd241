terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

variable "payments_address" {
  description = "Where the example payment service listens, as hostd sees it."
  type        = string
  default     = "127.0.0.1:8402"
}

variable "mail_address" {
  description = "Where the example mail server listens, as hostd sees it."
  type        = string
  default     = "127.0.0.1:8425"
}

# Boot once, start the agent, and keep the result as a snapshot.
resource "cairn_template" "agent" {
  name       = "quickstart"
  image      = "builtin"
  memory_mib = 256

  file {
    path   = "/usr/local/bin/agent"
    source = "${path.module}/agent.sh"
    mode   = "0755"
  }
  file {
    path   = "/usr/local/bin/ask"
    source = "${path.module}/ask.sh"
    mode   = "0755"
  }

  start = ["agent"]
  ready_when {
    command = ["ask", "report"]
  }
}

# The gateway logs in to the mail server with this. No guest ever has it.
resource "cairn_secret" "mail" {
  name             = "quickstart-mail"
  value_wo         = "not-a-real-password"
  value_wo_version = 1
}

# All that a guest can reach. Each write goes through the ledger.
resource "cairn_policy" "payments" {
  name = "quickstart"

  rule {
    name       = "pay"
    host       = "pay.example.com"
    connect_to = var.payments_address
    route {
      method = "POST"
      path   = "/v1/charges"
    }
  }

  rule {
    name       = "mail"
    host       = "mail.example.com"
    protocol   = "smtp"
    connect_to = var.mail_address
    recipients = ["accounts@example.com"]
    credential {
      secret_id       = cairn_secret.mail.id
      username        = "agent"
      allow_plaintext = true # the example mail server has no TLS
    }
  }
}

resource "cairn_session" "agent" {
  name        = "agent"
  template_id = cairn_template.agent.id
  policy_id   = cairn_policy.payments.id
}

# 1. The agent thinks of a random value, and keeps it only in its memory.
resource "cairn_exec" "think" {
  session_id = cairn_session.agent.id
  command    = ["ask", "think"]
}

# 2. It is checkpointed, with the invoice still unpaid.
resource "cairn_checkpoint" "unpaid" {
  name       = "unpaid"
  session_id = cairn_session.agent.id
  triggers   = { thought = cairn_exec.think.id }
}

# 3. It pays, and emails the receipt.
resource "cairn_exec" "pay" {
  session_id     = cairn_session.agent.id
  command        = ["ask", "pay"]
  capture_output = true
  depends_on     = [cairn_checkpoint.unpaid]
}

# 4. Three forks carry on from the checkpoint. None remembers a payment.
resource "cairn_fork" "attempt" {
  for_each      = toset(["a", "b", "c"])
  name          = "attempt-${each.key}"
  checkpoint_id = cairn_checkpoint.unpaid.id
  depends_on    = [cairn_exec.pay]
}

# 5. So each tries to pay and to email, and is given the answers that the agent had.
resource "cairn_exec" "pay_again" {
  for_each       = cairn_fork.attempt
  session_id     = each.value.id
  command        = ["ask", "pay"]
  capture_output = true
}

output "agent" {
  description = "What the agent reported after paying."
  value       = jsondecode(cairn_exec.pay.stdout)
}

output "forks" {
  description = "What each fork reported after trying to pay."
  value       = [for attempt in cairn_exec.pay_again : jsondecode(attempt.stdout)]
}
