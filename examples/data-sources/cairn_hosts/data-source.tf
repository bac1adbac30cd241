data "cairn_hosts" "all" {
  lifecycle {
    postcondition {
      condition     = !anytrue(self.hosts[*].emulated)
      error_message = "These agents run untrusted code, so every host needs KVM."
    }
  }
}
