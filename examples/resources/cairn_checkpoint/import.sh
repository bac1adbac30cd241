# By name or ID. One that is in the trash has only its ID.
terraform import cairn_checkpoint.prepared prepared
