package gateway

import "github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/spool"

// Spool may be changed until the first session is attached.
func (g *Gateway) Spool() *spool.Spool { return g.host.Limits.Spool }
