terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

# One platform team applies this, through hostd's socket or with a token for all
# projects. Each team could as well apply its own block, with its own token.
provider "cairn" {
  project = "platform"
}

provider "cairn" {
  alias   = "billing"
  project = "billing"
}

provider "cairn" {
  alias   = "support"
  project = "support"
}

provider "cairn" {
  alias   = "research"
  project = "research"
}

variable "keys" {
  description = "The credentials: pay, mail, model and git. They are needed on the first apply, and to rotate one."
  type        = map(string)
  default     = {}
  ephemeral   = true
  sensitive   = true
}

resource "cairn_template" "base" {
  name       = "base"
  image      = "builtin"
  memory_mib = 256
  shared     = true
}

# Billing may charge each invoice once, and write nothing else.
module "billing" {
  source      = "../modules/agent-environment"
  providers   = { cairn = cairn.billing }
  name        = "agent"
  template_id = cairn_template.base.id
  retention   = "2555d"

  secrets       = { pay = {} }
  secret_values = var.keys
  egress = {
    pay = {
      host       = "api.stripe.com"
      presets    = ["stripe"]
      credential = { secret = "pay", header = "Authorization", prefix = "Bearer ", env = "STRIPE_API_KEY" }
      routes     = [{ method = "POST", path = "/v1/payment_intents", key = ["body.description"] }]
    }
  }
}

# Support sends mail. Its agent may clear its own holds, once it has read what it missed.
module "support" {
  source      = "../modules/agent-environment"
  providers   = { cairn = cairn.support }
  name        = "agent"
  template_id = cairn_template.base.id

  secrets       = { mail = {} }
  secret_values = var.keys
  egress = {
    mail = {
      host          = "mail.example.com"
      credential    = { secret = "mail", header = "X-Api-Key" }
      routes        = [{ method = "POST", path = "/v1/messages" }]
      on_divergence = "agent"
    }
  }
}

# Research reads any public site, calls a model, and pushes to one git host.
module "research" {
  source       = "../modules/agent-environment"
  providers    = { cairn = cairn.research }
  name         = "agent"
  template_id  = cairn_template.base.id
  idle_timeout = "2m"

  secrets       = { model = {}, git = {} }
  secret_values = var.keys
  egress = {
    web = { host = "*", other_writes = "deny" }
    model = {
      host       = "api.anthropic.com"
      presets    = ["anthropic"]
      credential = { secret = "model", header = "X-Api-Key", env = "ANTHROPIC_API_KEY" }
    }
    git = {
      host       = "git.example.com"
      presets    = ["git"]
      credential = { secret = "git", username = "agent" }
    }
  }
}

output "sessions" {
  description = "Each team's session, by project."
  value       = { billing = module.billing.session_id, support = module.support.session_id, research = module.research.session_id }
}
