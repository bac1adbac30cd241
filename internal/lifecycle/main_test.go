package lifecycle_test

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/testhost"
)

func TestMain(m *testing.M) { testhost.MainWith(m, testhost.Builtin) }
