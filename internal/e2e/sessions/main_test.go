package sessions

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.MainWith(m, testhost.Builtin) }
