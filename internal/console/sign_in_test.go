package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

func TestLinkAsksBeforeItReplacesASignIn(t *testing.T) {
	s := newSite(t, gatewaytest.NewCluster(t), "mine")
	code, _, err := access.Guard{Catalog: s.Catalog, Key: s.Key}.CreateLink(t.Context(), access.Local("someone-else", "theirs"))
	gatewaytest.Check(err)
	if page := s.get("enter?code=" + code); !strings.Contains(page, "You are signed in as") {
		t.Errorf("the link gave:\n%s", page)
	}
	if page := s.get(""); strings.Contains(page, "someone-else") {
		t.Errorf("the sign-in was replaced unasked:\n%s", page)
	}
	if page := s.send(http.MethodPost, "enter", "code="+code); !strings.Contains(page, "someone-else") {
		t.Errorf("its button gave:\n%s", page)
	}
}
