package web

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

func TestASpooledSendLastsForAsLongAsItMakesProgress(t *testing.T) {
	const patience, pause, reads = 10 * time.Second, 9 * time.Second, 4
	file, err := gate.NewHostLimits(t.TempDir()).Spool.Share().Create(t.Context(), -1)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.Write(make([]byte, 8<<20)); err != nil {
		t.Fatal(err)
	}
	body := &spooled{File: file}
	slowly := func(ctx context.Context, _ ledger.Dispatch) ledger.Outcome {
		from, _ := body.get()
		for range reads {
			time.Sleep(pause)
			_, _ = io.CopyN(io.Discard, from, 1)
		}
		<-ctx.Done()
		return ledger.Outcome{State: api.ActionInDoubt}
	}
	// Its clock is not the real one.
	synctest.Test(t, func(t *testing.T) {
		wire, _ := body.watch(func(context.Context) (ledger.Wire, error) { return slowly, nil })(t.Context())
		ctx, cancel := context.WithTimeout(t.Context(), patience+body.uploadTime())
		defer cancel()
		began := time.Now()
		wire(ctx, ledger.Dispatch{})
		if got, want := time.Since(began), reads*pause+patience; got != want {
			t.Errorf("the send was ended after %v, want %v", got, want)
		}
	})
}
