resource "cairn_template" "web" {
  # A prefix lets the next build exist beside this one.
  name_prefix = "web-"
  image       = "builtin"
  memory_mib  = 256

  file {
    path   = "/srv/index.html"
    source = "${path.module}/index.html"
  }
  file {
    path    = "/etc/motd"
    content = "Built by Terraform\n"
    mode    = "0444"
  }

  setup = ["date > /srv/built"]
  start = ["httpd", "-f", "-p", "8080", "-h", "/srv"]
  ready_when {
    port = 8080
    path = "/index.html"
  }

  lifecycle {
    create_before_destroy = true
  }
}

# From a registry, with a package installed during the build.
resource "cairn_policy" "packages" {
  name = "packages"
  rule {
    name = "index"
    host = "packages.example.com"
  }
}

resource "cairn_template" "python" {
  name            = "python"
  image           = "registry.example.com/team/python:3.13"
  build_policy_id = cairn_policy.packages.id
  build_timeout   = "15m"
  setup           = ["pip install --index-url https://packages.example.com/simple requests"]
}

# From the output of `docker save`.
resource "cairn_template" "saved" {
  name          = "saved"
  image_archive = "${path.module}/agent.tar"
}

# From app/Dockerfile, with its CMD as the workload.
resource "cairn_template" "app" {
  name_prefix      = "app-"
  context          = "${path.module}/app"
  build_args       = { GREETING = "Hello" }
  start_from_image = true
  memory_mib       = 256

  ready_when {
    port = 8080
  }
}
