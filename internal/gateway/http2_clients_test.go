//go:build long

package gateway_test

import "testing"

// It needs Node.
func TestLongNodeOverHTTP2IsProtectedAndCanStillRepeat(t *testing.T) {
	each(t, map[string]func(world){"http2.connect": func(w world) {
		w.repeatAndRetry("443", "node", "-e", `
const [address, caFile, timeout] = process.argv.slice(1), [host, port] = address.split(":")
const session = require("http2").connect("https://`+payHost+`", {createConnection: () => require("tls").connect(
  {host, port, servername: "`+payHost+`", ALPNProtocols: ["h2"], ca: require("fs").readFileSync(caFile)})})
const stream = session.request({":method": "POST", ":path": "/v1/charges"})
stream.setTimeout(timeout * 1000, () => stream.close())
stream.on("data", data => process.stdout.write(data)).on("close", () => session.close()).end("amount=1")`)
	}})
}
