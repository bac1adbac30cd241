package gate

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// The verdicts in the egress log, besides the codes of refusals.
const (
	VerdictRead       = "read"
	VerdictUnrecorded = "unrecorded"
	VerdictTunnel     = "tunnel"
	VerdictGuarded    = "guarded"
	VerdictSent       = "sent"
	VerdictStaged     = "staged"
	VerdictReplayed   = "replayed"
	VerdictAbandoned  = "abandoned"
	VerdictCancelled  = "cancelled"
	VerdictHandshake  = "tls_failed"
)

// Note adds an entry to the egress log, and counts its verdict.
func (g *Gate) Note(entry api.EgressEntry) {
	entry.Time, entry.ExecutionID = time.Now().UTC(), g.Session.ExecutionID
	entry.Method, entry.Host, entry.Path = Clip(entry.Method, 32), Clip(entry.Host, 260), Clip(entry.Path, 512)
	metrics.Requests.WithLabelValues(entry.Verdict).Inc()
	if err := g.log.Add(entry); err != nil {
		g.Host.Log.Debug("gateway: could not add to an egress log", "session", g.Session.ID, "error", err)
	}
}

// Clip bounds text that a guest or upstream chose.
func Clip(text string, limit int) string { return text[:min(len(text), limit)] }
