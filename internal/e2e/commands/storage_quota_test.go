package commands

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestTheStorageQuotaIsSetShownAndLifted(t *testing.T) {
	c := newTerminal(t)
	const update = "project update --project metered "
	c.expect(0, update+"--max-storage-mib 51200", "STORAGE (MiB)", "0 of 51200")
	c.expect(0, update+"--max-sessions 3", "0 of 51200")
	c.expect(1, update+"--max-storage-mib=-1", "0 for no limit")
	if p := asJSON[api.Project](c, update+"--max-storage-mib 0 --max-sessions 0"); p.Quota != (api.Resources{}) {
		t.Errorf("the quota is still %+v", p.Quota)
	}
}
