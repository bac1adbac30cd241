variable "session_id" {
  type = string
}

ephemeral "cairn_token" "smoke_test" {
  session_id = var.session_id
  ttl        = "10m"
}

# The command can work in this session only, and the token ends with the apply.
resource "terraform_data" "smoke_test" {
  triggers_replace = var.session_id

  provisioner "local-exec" {
    command = "cairn exec \"$SESSION\" -- true"
    environment = {
      SESSION     = var.session_id
      CAIRN_TOKEN = ephemeral.cairn_token.smoke_test.token
    }
  }
}
