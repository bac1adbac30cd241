list "cairn_ledger" "all" {
  provider = cairn
}
