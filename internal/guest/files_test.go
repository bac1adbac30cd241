package guest

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAGuestCannotSendMoreOfAFileThanWasAskedFor(t *testing.T) {
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(HeaderFileBytes, "10")
		_, _ = io.WriteString(w, "0123456789")
	}))
	defer agent.Close()
	files := NewClient(func(ctx context.Context, _ uint16) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", agent.Listener.Addr().String())
	}).Files("", "/")
	for read, refused := range map[api.FileRead]bool{{}: false, {Length: 10}: false, {Length: 9}: true, {Offset: 1}: true} {
		if err := files.Read(t.Context(), read, func(io.Reader, int64, int64) {}); api.HasCode(err, api.CodeGuestFailed) != refused {
			t.Errorf("%+v: got %v", read, err)
		}
	}
}

func TestAGuestCannotOverfillAPage(t *testing.T) {
	items := "[" + strings.Repeat("{},", FilePage) + "{}]"
	files := saying(t, `{"entries":`+items+`,"events":`+items+"}").Files("", "/")
	if _, err := files.List(t.Context(), api.FileRef{}, 1, 0); !api.HasCode(err, api.CodeGuestFailed) {
		t.Errorf("entries: got %v", err)
	}
	if _, err := files.Events(t.Context(), "wat", 0, 0); !api.HasCode(err, api.CodeGuestFailed) {
		t.Errorf("events: got %v", err)
	}
}

func TestAGuestCannotGiveATimeThatHostdCannotEncode(t *testing.T) {
	entry, err := saying(t, `{"modified_at":"2020-01-01T00:00:00+24:00"}`).Files("", "/").Stat(t.Context(), api.FileRef{})
	if _, encodeErr := json.Marshal(entry); err == nil && encodeErr != nil {
		t.Error(encodeErr)
	}
}
