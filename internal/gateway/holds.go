package gateway

import (
	"context"
	"time"
)

// Holds returns when each hold on a running execution began.
func (g *Gateway) Holds(ctx context.Context) (since []time.Time, err error) {
	for _, p := range g.allPorts() {
		holds, err := p.execution.Holds(ctx)
		if err != nil {
			return nil, err
		}
		since = append(since, holds...)
	}
	return since, nil
}
