# By name or ID. The value is not read, and does not change.
terraform import cairn_secret.payments payments
