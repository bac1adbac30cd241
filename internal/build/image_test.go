package build

import (
	"net/netip"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
)

func TestPrivateRegistryAddressNeedsTheOperatorsLeave(t *testing.T) {
	b := &build{Builder: &Builder{}}
	b.t.Image = imagetest.StartRegistry(t).Push(t, "app:1", imagetest.Image(t, "amd64", v1.Config{}))
	auth := &api.RegistryAuth{Username: imagetest.Username, Password: imagetest.Password}
	if _, err := b.resolve(t.Context(), auth); !api.HasCode(err, api.CodeForbidden) || !strings.Contains(err.Error(), "--allow-private-egress") {
		t.Errorf("got %v", err)
	}
	b.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	if _, err := b.resolve(t.Context(), auth); err != nil {
		t.Error(err)
	}
}
