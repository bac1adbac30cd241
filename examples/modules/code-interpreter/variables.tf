variable "name" {
  description = "The template's name. The default is the one that E2B's SDKs ask for."
  type        = string
  default     = "code-interpreter-v1"
  nullable    = false
}

variable "image" {
  description = "An image with Python 3.11 or later. With neither this nor image_archive, Docker Hub's python:3.11-slim-bookworm."
  type        = string
  default     = null
}

variable "image_archive" {
  description = "A local archive of such an image."
  type        = string
  default     = null

  validation {
    condition     = var.image == null || var.image_archive == null
    error_message = "Give image or image_archive, not both."
  }
}

variable "install_packages" {
  description = "Install the pinned packages from PyPI. With false the image must have them, and the build reaches nothing."
  type        = bool
  default     = true
  nullable    = false
}

variable "packages" {
  description = "More to install, each as a line of a requirements file."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = var.install_packages || length(var.packages) == 0
    error_message = "Nothing is installed when install_packages is false. Put these packages in the image instead."
  }
}

variable "vcpus" {
  description = "Each sandbox's virtual CPUs."
  type        = number
  default     = 1
}

variable "memory_mib" {
  description = "Each sandbox's memory, in MiB."
  type        = number
  default     = 1024
}

variable "labels" {
  description = "Put on every object."
  type        = map(string)
  default     = {}
}
