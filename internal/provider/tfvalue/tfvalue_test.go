package tfvalue

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var readyType = tftypes.Object{AttributeTypes: map[string]tftypes.Type{
	"command": tftypes.List{ElementType: tftypes.String}, "port": tftypes.Number, "path": tftypes.String, "local": tftypes.String,
}}

func ready(set map[string]any) tftypes.Value {
	attributes := map[string]tftypes.Value{}
	for name, typ := range readyType.AttributeTypes {
		attributes[name] = tftypes.NewValue(typ, set[name])
	}
	return tftypes.NewValue(readyType, attributes)
}

func TestMergeKeepsTheUsersSpellingOfNothing(t *testing.T) {
	for name, c := range map[string]struct {
		prior, want map[string]any
		from        api.Ready
	}{
		"empty stays empty": {
			prior: map[string]any{"command": []tftypes.Value{}, "path": "", "local": "mine"},
			from:  api.Ready{Port: 80},
			want:  map[string]any{"command": []tftypes.Value{}, "path": "", "local": "mine", "port": 80},
		},
		"removed and unknown become null": {
			prior: map[string]any{"path": "/old", "port": tftypes.UnknownValue, "local": tftypes.UnknownValue},
			from:  api.Ready{Command: []string{""}},
			want:  map[string]any{"command": []tftypes.Value{tftypes.NewValue(tftypes.String, "")}},
		},
	} {
		if got := Merge(ready(c.prior), &c.from); !got.Equal(ready(c.want)) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestValidationReportsOnlyWhatNoUnknownCouldMend(t *testing.T) {
	command := []tftypes.Value{tftypes.NewValue(tftypes.String, "true")}
	for want, configs := range map[string][]map[string]any{
		"": {
			{"port": tftypes.UnknownValue, "path": "/"},
			{"port": tftypes.UnknownValue, "command": command},
			{"command": []tftypes.Value{tftypes.NewValue(tftypes.String, tftypes.UnknownValue)}},
		},
		"port: 70000 is not between 1 and 65535":      {{"port": 70000, "path": tftypes.UnknownValue}},
		`path: needs a port, and must start with "/"`: {{"port": tftypes.UnknownValue, "path": "x"}},
		"command[1]: cannot be null: leave it out":    {{"command": append(command, tftypes.NewValue(tftypes.String, nil))}},
	} {
		for _, config := range configs {
			got := ""
			if err := Validate(ready(config), api.Ready.Validate); err != nil {
				got = err.Error()
			}
			if got != want {
				t.Errorf("%v: got %q, want %q", config, got, want)
			}
		}
	}
}

func TestFieldPathsBecomeAttributePaths(t *testing.T) {
	const key = `a.b["c"]`
	want := path.Root("egress").AtMapKey(key).AtName("routes").AtListIndex(12).AtName("method")
	if got := ParsePath(api.Index(api.Key("egress", key)+".routes", 12) + ".method"); !got.Equal(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
