package base

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

func TestCreationOutlastsTheWorkThatItWaitsFor(t *testing.T) {
	limits := tftypes.Object{AttributeTypes: map[string]tftypes.Type{"create": tftypes.String}}
	template := tftypes.Object{AttributeTypes: map[string]tftypes.Type{"build_timeout": tftypes.String, "timeouts": limits}}
	for _, c := range []struct {
		build, create any
		want          time.Duration
	}{
		{nil, nil, 90 * time.Minute},
		{"1d", nil, 24*time.Hour + 30*time.Minute},
		{"1d", "5m", 5 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			object := tftypes.NewValue(template, map[string]tftypes.Value{
				"build_timeout": tftypes.NewValue(tftypes.String, c.build),
				"timeouts":      tftypes.NewValue(limits, map[string]tftypes.Value{"create": tftypes.NewValue(tftypes.String, c.create)}),
			})
			var got time.Duration
			err := Wait{"build_timeout", "1h"}.within(t.Context(), object, stepCreate, func(ctx context.Context) error {
				deadline, _ := ctx.Deadline()
				got = time.Until(deadline)
				return nil
			})
			if err != nil || got != c.want {
				t.Errorf("with build_timeout %v and create %v, it waits %v (%v), want %v", c.build, c.create, got, err, c.want)
			}
		})
	}
}
