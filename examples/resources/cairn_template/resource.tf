resource "cairn_template" "web" {
  # A prefix lets the next build exist beside this one.
  name_prefix = "web-"
  image       = "builtin"
  memory_mib  = 256

  files = {
    "/srv/index.html" = { source = "${path.module}/index.html" }
    "/etc/motd"       = { content = "Built by Terraform\n", mode = "0444" }
  }
  setup = ["date > /srv/built"]
  start = ["httpd", "-f", "-p", "8080", "-h", "/srv"]
  ready = { port = 8080, path = "/index.html" }

  lifecycle {
    create_before_destroy = true
  }
}
