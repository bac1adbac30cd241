list "cairn_session" "billing" {
  provider = cairn

  config {
    labels = { team = "billing" }
  }
}
