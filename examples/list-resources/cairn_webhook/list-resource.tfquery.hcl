list "cairn_webhook" "all" {
  provider = cairn
}
