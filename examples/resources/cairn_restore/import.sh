# By request_id or ID.
terraform import cairn_restore.incident incident-1042
