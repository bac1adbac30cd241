# By name or ID.
terraform import cairn_template.web web-k3xq7m2a
