variable "release" {
  type = string
}

action "cairn_checkpoint" "before_release" {
  config {
    session_id  = "agent"
    name_prefix = "before-release-"
    labels      = { release = var.release }
  }
}

# Each new release captures the session first.
resource "terraform_data" "release" {
  input = var.release

  lifecycle {
    action_trigger {
      events  = [before_update]
      actions = [action.cairn_checkpoint.before_release]
    }
  }
}
