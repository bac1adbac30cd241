# By name or ID.
terraform import 'cairn_fork.attempt["quick"]' attempt-quick
