package guest

import (
	"io"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAPipeThatLostOutputFails(t *testing.T) {
	client := saying(t, `{"dropped":512,"next_offset":512,"exit_code":0}`+"\n")
	_, err := client.Pipe(t.Context(), api.CommandCreate{Command: []string{"pack"}}, nil, io.Discard)
	if err == nil || !strings.Contains(err.Error(), "512 bytes") {
		t.Errorf("got %v", err)
	}
}
