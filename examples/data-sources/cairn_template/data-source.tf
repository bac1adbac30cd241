# A template that the platform team has marked as shared.
data "cairn_template" "python" {
  project = "platform"
  name    = "python"
}

resource "cairn_session" "agent" {
  name        = "agent"
  template_id = data.cairn_template.python.id
}
