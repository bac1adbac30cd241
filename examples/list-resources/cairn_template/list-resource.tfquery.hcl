list "cairn_template" "ready" {
  provider = cairn

  config {
    state = "ready"
  }
}
