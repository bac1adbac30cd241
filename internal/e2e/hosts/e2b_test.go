package hosts

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestEitherHostAnswersForAnE2BSandbox(t *testing.T) {
	members, dir := startEtcd(t, 1), t.TempDir()
	shared := append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
	own, other := testhost.FreeAddress(), testhost.FreeAddress()
	a := testhost.Start(t, slices.Concat(shared, []string{"--name", "a", "--e2b-listen", own})...)
	testhost.Start(t, slices.Concat(shared, []string{"--name", "b", "--e2b-listen", other})...)
	s := a.Session(t, api.SessionCreate{
		Naming:     api.Naming{Labels: map[string]string{sandbox.LabelSandbox: "true"}},
		TemplateID: a.Template(t, "workload", a.WorkloadSpec(t, 128, 1)).ID, HostID: "a",
	})
	runsOn(t, a, s)
	id, direct := sandbox.ID(s.ID), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	ask := func(method, url, body string, header http.Header) string {
		t.Helper()
		req := testhost.Must(http.NewRequestWithContext(t.Context(), method, "http://"+url, strings.NewReader(body)))(t)
		req.Header = header
		resp, err := direct.Do(req)
		check(t, err)
		defer resp.Body.Close()
		text := string(testhost.Must(io.ReadAll(resp.Body))(t))
		equal(t, url+" said "+text, resp.StatusCode, http.StatusOK)
		return text
	}

	var handle struct{ EnvdAccessToken string }
	key := testhost.Must(a.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleWrite}))(t).Secret
	check(t, json.Unmarshal([]byte(ask("POST", own+"/sandboxes/"+id+"/connect", `{"timeout": 30000}`, http.Header{"X-Api-Key": {key}})), &handle))
	inside := http.Header{"E2b-Sandbox-Id": {id}, "X-Access-Token": {handle.EnvdAccessToken}, "Content-Type": {"application/octet-stream"}}

	for _, address := range []string{other, own} {
		content := strings.Repeat(address, 20_000)
		ask("POST", address+"/files?path=/sent", content, inside)
		equal(t, "the file came back whole", ask("GET", address+"/files?path=/sent", "", inside) == content, true)

		socket, _, err := websocket.Dial(t.Context(), "ws://"+address+"/echo", &websocket.DialOptions{HTTPClient: direct, Host: "8080-" + id + ".localhost"}) //nolint:bodyclose // the socket owns it
		check(t, err)
		check(t, socket.Write(t.Context(), websocket.MessageText, []byte(address)))
		_, echoed, err := socket.Read(t.Context())
		check(t, err)
		equal(t, "the echo", string(echoed), address)
		check(t, socket.CloseNow())
	}
}
