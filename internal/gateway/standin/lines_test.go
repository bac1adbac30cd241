package standin

import (
	"io"
	"testing"
	"testing/synctest"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

func TestAClientIsNotLeftToWaitForAGreetingThatNoScriptGives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, err := Tunnel(t.Context(), nil, &gate.Peer{}, func() { t.Error("silence was counted") })
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		if heard, err := io.ReadAll(conn); err != nil || len(heard) > 0 {
			t.Errorf("it heard %q, and then %v", heard, err)
		}
	})
}
