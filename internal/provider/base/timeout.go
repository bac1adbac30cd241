package base

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// DefaultTimeout bounds a step that no timeouts block does.
const DefaultTimeout = 30 * time.Minute

// DescribeTimeout documents one attribute of a timeouts block.
func DescribeTimeout(what string) string {
	return "How long " + what + " may take, such as `90s`. Defaults to `30m`."
}

// Wait names the attribute that bounds some work of hostd's. A step that waits
// for that work gets so much longer, so that hostd's limit comes first.
type Wait struct {
	Attribute string
	Default   api.Duration
}

func (w Wait) describe(what string) string {
	if w.Attribute == "" {
		return DescribeTimeout(what)
	}
	return strings.TrimSuffix(DescribeTimeout(what), ".") + " more than `" + w.Attribute + "`."
}

// Within runs do for as long as object's timeouts block allows for a step.
func Within(ctx context.Context, object tftypes.Value, step string, do func(context.Context) error) error {
	return Wait{}.within(ctx, object, step, do)
}

func (w Wait) within(ctx context.Context, object tftypes.Value, step string, do func(context.Context) error) error {
	work, err := tfvalue.Decode[api.Duration](tfvalue.Attributes(object)[w.Attribute])
	if err != nil {
		return err
	}
	limits, err := tfvalue.Decode[map[string]string](tfvalue.Attributes(object)["timeouts"])
	if err != nil {
		return err
	}
	timeout, notSet := time.ParseDuration(limits[step])
	if notSet != nil {
		timeout = DefaultTimeout + cmp.Or(work, w.Default).Value()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = do(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w\n\nTo wait longer, raise %s in the timeouts block", err, step)
	}
	return err
}

// lingerTime is how long an interrupt waits for a create that is under way.
const lingerTime = 30 * time.Second

// Linger returns a context that ends a while after ctx. It is for the request
// that makes an object: cutting that off could leave one whose ID nobody has.
func Linger(ctx context.Context) context.Context {
	lingering, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(lingerTime, func() { cancel(context.Cause(ctx)) }) })
	return lingering
}
