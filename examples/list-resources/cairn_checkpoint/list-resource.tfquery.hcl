list "cairn_checkpoint" "recent" {
  provider = cairn

  config {
    since = "2030-01-01T00:00:00Z"
  }
}
