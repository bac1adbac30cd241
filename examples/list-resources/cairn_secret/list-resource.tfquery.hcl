list "cairn_secret" "all" {
  provider = cairn
}
