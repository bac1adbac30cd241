# By name or ID.
terraform import cairn_ledger.billing billing
