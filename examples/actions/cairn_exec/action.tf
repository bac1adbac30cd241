# terraform apply -invoke=action.cairn_exec.disk_usage
action "cairn_exec" "disk_usage" {
  config {
    session_id  = "agent"
    command     = ["df", "-h"]
    show_output = true

    timeouts {
      invoke = "1m"
    }
  }
}
