# By name or ID.
terraform import cairn_session.agent agent
