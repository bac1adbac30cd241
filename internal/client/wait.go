package client

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// WaitTemplate waits for a build to end. If it failed, both the template and
// its Error are returned.
func (c *Client) WaitTemplate(ctx context.Context, id string) (*api.Template, error) {
	t, err := c.Templates.wait(ctx, id, func(t *api.Template) bool { return t.State == api.TemplateBuilding })
	if err == nil && t.State == api.TemplateFailed {
		err = failure("template", t.Name, t.Error)
	}
	return t, err
}

// WaitSession waits for a session to leave its passing state. If it failed or
// crashed, both the session and its Error are returned.
func (c *Client) WaitSession(ctx context.Context, id string) (*api.Session, error) {
	s, err := c.Sessions.wait(ctx, id, func(s *api.Session) bool { return s.State.Passing() })
	if err == nil && (s.State == api.SessionFailed || s.State == api.SessionCrashed) {
		err = failure("session", s.Name, s.Error)
	}
	return s, err
}

func failure(kind, name string, cause *api.Problem) error {
	if cause == nil {
		return fmt.Errorf("%s %q failed, and hostd gave no cause: see its log", kind, name)
	}
	return cause
}

func (k Collection[T, C, U]) wait(ctx context.Context, id string, passing func(*T) bool) (*T, error) {
	for {
		object, err := get[T](ctx, k.client, url.Values{"wait": {"30s"}}, k.kind, id)
		if err != nil || !passing(object) {
			return object, err
		}
		// A hostd that is stopping answers at once; do not spin on it.
		select {
		case <-ctx.Done():
		case <-time.After(50 * time.Millisecond):
		}
	}
}
