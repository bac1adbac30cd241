list "cairn_fork" "attempts" {
  provider = cairn

  config {
    name_prefix = "attempt-"
  }
}
