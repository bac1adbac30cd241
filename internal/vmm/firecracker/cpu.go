package firecracker

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/firecracker-microvm/firecracker-go-sdk/client/models"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cputemplate"
)

// setCPUTemplate does without the SDK, which is older than custom templates and most static ones.
func setCPUTemplate(ctx context.Context, jail *vmm.Jail, template cputemplate.Template) error {
	if template == "" {
		return nil
	}
	method, path, body := http.MethodPut, "/cpu-config", string(template)
	if template.Static() {
		method, path, body = http.MethodPatch, "/machine-config", fmt.Sprintf(`{"cpu_template":%q}`, template)
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	c := newControl(jail)
	defer c.Close()
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNoContent {
		return nil
	}
	var refusal models.Error
	_ = json.NewDecoder(resp.Body).Decode(&refusal) // without it, there is still the status
	return fmt.Errorf("it refused the CPU template %s with %s: %s", template.Name(), resp.Status, refusal.FaultMessage)
}
