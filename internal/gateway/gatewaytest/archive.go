package gatewaytest

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// EagerArchiver returns an archiver for which every finished action is due.
func EagerArchiver(l *ledger.Ledger) *ledger.Archiver {
	a := l.NewArchiver("test", func(context.Context) ([]api.Host, error) { return nil, nil })
	a.Age, a.Linger, a.Least = 0, 0, 1
	return a
}

// Pay puts a write straight to the ledger. If it is sent, its answer is receipt.
func Pay(ctx context.Context, e *ledger.Execution, receipt []byte) (*ledger.Answer, error) {
	req := ledger.Request{Method: "POST", Origin: "https://pay", Fingerprint: []byte("pay"), Key: "invoice"}
	return e.Do(ctx, req, func(context.Context) (ledger.Wire, error) {
		return func(context.Context, ledger.Dispatch) ledger.Outcome {
			return ledger.Outcome{State: api.ActionDone, Response: &api.Response{Status: 200, Body: receipt}}
		}, nil
	})
}
