package gateway_test

import (
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestOpenAI(t *testing.T) {
	const responses, traces = "https://" + payHost + "/v1/responses", "https://" + payHost + "/v1/traces/ingest"
	begin := func(w world) *guest {
		w.Allow(api.EgressRule{Host: payHost, Presets: []string{"openai"}})
		return w.NewSession()
	}
	each(t, map[string]func(world){
		"a turn is added to a conversation once": func(w world) {
			g := begin(w)
			before := g.Checkpoint()
			w.expect(postTo(g, responses, `{"conversation":"conv_1","input":"hello"}`), genuine)
			g = g.Restore(before)
			w.expect(postTo(g, responses, `{"conversation":"conv_1","input":"hi"}`), held)
			w.expect(postTo(g, responses, `{"input":"hi"}`), genuine)
			w.expect(postTo(g, responses, `{"conversation":"conv_1","input":"hello"}`), replayed)
			w.effects(2)
		},
		"a compressed model call is still a read": func(w world) {
			body := string(zstd.EncodeTo(nil, []byte(`{"input":"hi"}`)))
			w.expect(postTo(begin(w), responses, body, "Content-Encoding", "zstd"), genuine)
			w.equal("body", w.Upstream.Effects()[0].Body, body)
			w.equal("actions", len(w.Actions()), 0)
		},
		"traces hold nothing, and are not held": func(w world) {
			g := begin(w)
			before := g.Checkpoint()
			w.expect(postTo(g, traces, `{"data":[{"id":"trace_1"}]}`), genuine)
			g = g.Restore(before)
			w.expect(post(g, order), genuine)
			w.expect(postTo(g.Restore(before), traces, `{"data":[{"id":"trace_2"}]}`), genuine)
		},
	})
}
