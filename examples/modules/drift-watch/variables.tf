variable "labels" {
  description = "Watches only the checkpoints that have all of these labels. The default is every one in the project."
  type        = map(string)
  default     = {}
}

variable "required" {
  description = "Names of checkpoints that must be among those watched. Without this, one that was deleted just drops out."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for name in var.required : can(regex("^[A-Za-z0-9][A-Za-z0-9._-]*$", name))])
    error_message = "Give checkpoints' names."
  }
}

variable "verify" {
  description = "quick trusts the last background scrub. full hashes every byte."
  type        = string
  default     = "quick"

  validation {
    condition     = contains(["quick", "full"], var.verify)
    error_message = "Use \"quick\" or \"full\"."
  }
}

variable "fail" {
  description = "Whether a problem fails the plan. If not, it is only in the outputs."
  type        = bool
  default     = true
  nullable    = false
}
