//go:build long

package examples

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/python"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongAFrameworksAgentIsChargedOnceAcrossARollback(t *testing.T) {
	interpreter := testhost.Python(t, "agent-framework/requirements.txt")
	h, address := testhost.Start(t), testhost.FreeAddress()
	newWorkspace(t, h, "agent-framework").run(t, 0, "apply", "-auto-approve", "-var", "services_address="+address)
	program := python.Command(t, h, interpreter, python.Wheel(t), "agent-framework/agent.py", address)
	expectGuidesOutput(t, "agent-framework.md", python.Run(t, program))
}
