# By name or ID.
terraform import cairn_policy.agent agent
