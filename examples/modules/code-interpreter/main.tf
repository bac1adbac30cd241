locals {
  root   = "/opt/code-interpreter"
  source = "${path.module}/cairn_interpreter"
}

resource "cairn_policy" "build" {
  count  = var.install_packages ? 1 : 0
  name   = "${var.name}-build"
  labels = var.labels

  rule {
    name = "index"
    host = "pypi.org"
  }
  rule {
    name = "files"
    host = "files.pythonhosted.org"
  }
}

resource "cairn_template" "this" {
  name            = var.name
  image           = var.image_archive == null ? coalesce(var.image, "docker.io/library/python:3.11-slim-bookworm") : null
  image_archive   = var.image_archive
  build_policy_id = one(cairn_policy.build[*].id)
  vcpus           = var.vcpus
  memory_mib      = var.memory_mib
  labels          = var.labels

  dynamic "file" {
    for_each = fileset(local.source, "{*.py,requirements.txt}")
    content {
      path   = "${local.root}/cairn_interpreter/${file.value}"
      source = "${local.source}/${file.value}"
    }
  }
  file {
    path    = "${local.root}/requirements.txt"
    content = join("\n", concat(["-r cairn_interpreter/requirements.txt"], var.packages, [""]))
  }

  setup = compact([
    "id user || useradd --create-home --shell /bin/bash user",
    var.install_packages ? "python3 -m pip install --no-cache-dir --disable-pip-version-check -r ${local.root}/requirements.txt" : "",
    "echo ${local.root} > \"$(python3 -c 'import site; print(site.getsitepackages()[0])')/cairn_interpreter.pth\"",
    "python3 -m compileall -q ${local.root}",
  ])

  # With -I, a file such as json.py in the working directory cannot break either program.
  start      = ["python3", "-I", "-m", "cairn_interpreter.server"]
  on_restore = ["python3", "-I", "-m", "cairn_interpreter.restore"]
  ready_when {
    port    = 49999
    path    = "/health"
    timeout = "20m" # enough for an emulated guest
  }
}
