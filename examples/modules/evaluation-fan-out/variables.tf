variable "name" {
  description = "Begins each fork's name."
  type        = string

  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9-]{0,29}$", var.name))
    error_message = "Use 1 to 30 lower-case letters, digits and hyphens, and do not start with a hyphen."
  }
}

variable "checkpoint_id" {
  description = "The state that every case starts from."
  type        = string

  validation {
    condition     = startswith(var.checkpoint_id, "ckp_")
    error_message = "Give a checkpoint's ID, which starts with ckp_. The cairn_checkpoint data source finds it by name."
  }
}

variable "cases" {
  description = "The variables that each case's command gets, by the case's name."
  type        = map(map(string))

  validation {
    condition     = length(var.cases) > 0 && alltrue([for name in keys(var.cases) : can(regex("^[A-Za-z0-9._-]{1,32}$", name))])
    error_message = "Give at least one case, named with 1 to 32 letters, digits, dots, hyphens and underscores."
  }
}

variable "command" {
  description = "Runs once in each fork. A case passes if it exits with 0."
  type        = list(string)

  validation {
    condition     = length(var.command) > 0
    error_message = "Name a program."
  }
}

variable "policy_id" {
  description = "What the forks may reach. Null takes the latest policy of the checkpoint's source."
  type        = string
  default     = null
}

variable "ledger_mode" {
  description = "With shared, one fork acts and the rest are replayed or held. With independent, each really acts."
  type        = string
  default     = "shared"

  validation {
    condition     = contains(["shared", "independent"], var.ledger_mode)
    error_message = "Use \"shared\" or \"independent\"."
  }
}

variable "ttl" {
  description = "Ends each fork this long after its creation. Its result stays in the outputs."
  type        = string
  default     = "1d"

  validation {
    condition     = var.ttl == null || can(regex("^([0-9]+(s|m|h|d))+$", var.ttl))
    error_message = "Give a duration such as \"30m\" or \"1d\"."
  }
}
