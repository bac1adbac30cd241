data "cairn_checkpoints" "releases" {
  labels = { kind = "release" }
  verify = "full"
}

output "damaged" {
  value = { for c in data.cairn_checkpoints.releases.checkpoints : c.name => c.integrity_cause if c.integrity != "ok" }
}
