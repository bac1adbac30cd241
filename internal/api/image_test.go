package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestImageReferencesAreChecked(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for image, want := range map[string]string{
		"builtin": "", "python": "", "python:3.13-slim": "", "team/app" + digest: "",
		"Registry.test:5000/a/b_c:V1" + digest: "", "[::1]:5000/app": "",
		"":                           "either image or image_archive",
		"./rootfs":                   "as image_archive",
		"rootfs.tar":                 "as image_archive",
		"https://registry.test/app":  "a reference such as",
		"team/App":                   "a reference such as",
		"me:hunter2@registry.test/a": "docker login",
	} {
		err := api.TemplateSpec{Image: image}.Validate()
		if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gave %v, want %q", image, err, want)
		}
	}
}
