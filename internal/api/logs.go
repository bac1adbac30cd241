package api

// VerdictLogLost is that of an EgressEntry which stands for entries that were, or may have been, lost.
const VerdictLogLost = "log_lost"
