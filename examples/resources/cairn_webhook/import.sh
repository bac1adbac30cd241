# By name or ID.
terraform import cairn_webhook.alerts alerts
