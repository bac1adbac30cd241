# An agent that outlives its host. README.md says how to reach the cluster.

terraform {
  required_version = ">= 1.11"
  required_providers {
    cairn = { source = "cairn-runtime/cairn" }
  }
}

resource "cairn_template" "counter" {
  name       = "counter"
  image      = "builtin"
  memory_mib = 256
  # The count is only in memory, so a guest that had booted again would start from 1.
  start = ["sh", "-c", "n=0; while sleep 1; do n=$((n + 1)); echo $n >>/dev/shm/count; done"]
}

resource "cairn_session" "agent" {
  name             = "agent"
  template_id      = cairn_template.counter.id
  checkpoint_every = "10s"
  recovery         = "automatic"
}
