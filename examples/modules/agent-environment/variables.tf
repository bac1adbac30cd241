variable "name" {
  description = "Names the session, its policy and its ledger, and begins the name of each secret."
  type        = string

  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9-]{0,39}$", var.name))
    error_message = "Use 1 to 40 lower-case letters, digits and hyphens, and do not start with a hyphen."
  }
}

variable "template_id" {
  description = "The template to start from. It may be another project's, if that is shared."
  type        = string

  validation {
    condition     = startswith(var.template_id, "tpl_")
    error_message = "Give a template's ID, which starts with tpl_. The cairn_template data source finds it by name."
  }
}

variable "secrets" {
  description = "The credentials that the gateway may add, by name. Raise a version to send a new value from secret_values."
  # An object type would drop a misspelt key.
  type     = map(map(string))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.secrets) : can(regex("^[a-z0-9][a-z0-9_-]{0,21}$", name))])
    error_message = "A secret's name is 1 to 22 lower-case letters, digits, hyphens and underscores."
  }

  validation {
    condition     = length(setsubtract(flatten([for secret in var.secrets : keys(secret)]), ["version", "expires_at"])) == 0
    error_message = "A secret takes version and expires_at, and not ${join(" or ", setsubtract(flatten([for secret in var.secrets : keys(secret)]), ["version", "expires_at"]))}."
  }
}

variable "secret_values" {
  description = "The value of each secret that is new or has a new version. None reaches a plan or the state."
  type        = map(string)
  default     = {}
  nullable    = false
  ephemeral   = true
  sensitive   = true
}

variable "egress" {
  description = "What the agent may reach: cairn_policy's rules by name, except that a credential names one of secrets."
  # An object type would drop a misspelt key, which rules.tf looks for.
  type     = any
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for rule in var.egress : try(contains(keys(var.secrets), rule.credential.secret), false) if lookup(rule, "credential", null) != null])
    error_message = "Each credential's secret must be a key of the secrets variable."
  }
}

variable "idle_timeout" {
  description = "Pauses the session after this long with nothing to do. Null keeps it running."
  type        = string
  default     = "15m"

  validation {
    condition     = var.idle_timeout == null || can(regex("^([0-9]+(\\.[0-9]+)?(ms|s|m|h|d))+$", var.idle_timeout))
    error_message = "Give a duration such as \"90s\", \"15m\" or \"1d\"."
  }
}

variable "retention" {
  description = "How long the ledger keeps a family's actions after its last session and checkpoint."
  type        = string
  default     = "90d"
  nullable    = false

  validation {
    condition     = can(regex("^([0-9]+(m|h|d))+$", var.retention))
    error_message = "Give a duration such as \"72h\" or \"90d\"."
  }
}

variable "labels" {
  description = "Put on every object."
  type        = map(string)
  default     = {}
}

variable "guest_metadata" {
  description = "Given to the guest in /run/cairn/identity.json. A change replaces the session."
  type        = map(string)
  default     = {}
}
