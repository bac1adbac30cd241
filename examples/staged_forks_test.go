package examples

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/mailbox"
	"github.com/cairn-runtime/terraform-provider-cairn/examples/staged-forks/services/forge"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/python"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestOfThreeStagedAttemptsOnePullRequestAndOneEmailArrive(t *testing.T) {
	pulls, box := forge.New(), mailbox.New()
	server := httptest.NewServer(pulls)
	defer server.Close()
	mail := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() { _ = box.SMTP.Serve(mail) }()
	defer box.SMTP.Close()

	h := testhost.StartWith(t, testhost.Builtin)
	newWorkspace(t, h, "staged-forks").run(t, 0, "apply", "-auto-approve",
		"-var=forge_address="+server.Listener.Addr().String(), "-var=mail_address="+mail.Addr().String())
	program := python.Command(t, h, python.Interpreter(t), python.Wheel(t), "staged-forks/pick.py", h.Builtin(t).Name)
	expectGuidesOutput(t, "try-many.md", python.Run(t, program))

	listed := httptest.NewRecorder()
	pulls.ServeHTTP(listed, httptest.NewRequest(http.MethodGet, "/v1/pulls", nil))
	var opened []forge.Pull
	if err := json.Unmarshal(listed.Body.Bytes(), &opened); err != nil || !slices.Equal(opened, []forge.Pull{{Number: 1, Title: "squeeze-and-trim"}}) {
		t.Errorf("the pull requests are %+v (%v)", opened, err)
	}
	if got := box.Messages(); len(got) != 1 || got[0].Subject != "Please review squeeze-and-trim" {
		t.Errorf("the emails are %+v", got)
	}
}
