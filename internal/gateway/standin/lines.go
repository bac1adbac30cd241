package standin

import (
	"bytes"
	"net"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

// patience is how long a client is left to wait for a greeting or a reply that no script will give.
const patience = 10 * time.Second

// answerLines plays a tunnel's script, which has one reply for every line.
func answerLines(conn net.Conn, peer *gate.Peer) {
	say := func(text []byte) {
		if len(text) > 0 {
			_, _ = conn.Write(text) // the next read fails too
		}
	}
	say(peer.Greeting)
	heard := make([]byte, 16<<10)
	for {
		if !peer.Scripted {
			_ = conn.SetReadDeadline(time.Now().Add(patience))
		}
		n, err := conn.Read(heard)
		if err != nil {
			return
		}
		for range bytes.Count(heard[:n], []byte("\n")) {
			say(peer.Reply)
		}
	}
}
