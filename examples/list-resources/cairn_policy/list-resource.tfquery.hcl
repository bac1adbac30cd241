list "cairn_policy" "billing" {
  provider = cairn

  config {
    labels = { team = "billing" }
  }
}
