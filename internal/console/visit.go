package console

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

const (
	// innerEndpoint is never dialled, since Transport carries every request.
	innerEndpoint = "http://localhost"
	maxFormBytes  = 1 << 20
	formTimeout   = time.Minute
	// recheck is how long a stream can outlast its sign-in.
	recheck = 2 * time.Second
)

// A visit is one request. Templates use what it exports.
type visit struct {
	*Config
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// Who and api are set once the visitor is known.
	Who access.Visitor
	api *client.Client
}

func (c *Config) handler(route Route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Config: c, w: w, r: r, ctx: r.Context()}
		err := v.admit(route)
		if err == nil {
			err = route.serve(v)
		}
		if err != nil {
			v.fail(route, err)
		}
	})
}

func (v *visit) admit(route Route) error {
	if route.Method == http.MethodPost {
		if err := v.readForm(); err != nil {
			return err
		}
	}
	if route.Need == "" {
		return nil
	}
	who, err := v.visitor(v.ctx)
	if err != nil {
		return err
	}
	v.Who = who
	if route.Method == http.MethodPost {
		if err := v.checkCSRF(v.field("csrf")); err != nil {
			return err
		}
		// A second click abandons the first request, which must not stop half way for that.
		v.ctx = context.WithoutCancel(v.ctx)
	}
	if err := v.Guard.Authorize(v.ctx, who.Caller, route.Need, ""); err != nil {
		return err
	}
	v.api, err = v.client(v.field("once"))
	return err
}

func (v *visit) readForm() error {
	control := http.NewResponseController(v.w)
	// Every connection of hostd's takes a deadline.
	_ = control.SetReadDeadline(time.Now().Add(formTimeout))
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	if err := v.r.ParseForm(); err != nil {
		return api.Errorf(api.CodeInvalid, "the form could not be read, and may have at most %d bytes: %v", maxFormBytes, err)
	}
	_ = control.SetReadDeadline(time.Time{})
	return nil
}

func (v *visit) visitor(ctx context.Context) (access.Visitor, error) {
	who, err := v.Guard.Visitor(ctx, v.cookieValue(signInCookie))
	if err == nil && who.Record.Address != "" && who.Record.Address != v.address() {
		err = api.Errorf(api.CodeUnauthenticated, "that sign-in was made from another address: sign in again")
	}
	return who, err
}

func (v *visit) address() string {
	host, _, _ := net.SplitHostPort(v.r.RemoteAddr)
	return host
}

// client calls the API as the visitor. A create that is repeated with the same key makes nothing more.
func (v *visit) client(key string) (*client.Client, error) {
	return client.New(client.Config{
		Endpoint: innerEndpoint, Token: v.Who.Token, UserAgent: "cairn-console", Transport: keyed{v.Transport, key},
	})
}

type keyed struct {
	http.RoundTripper
	key string
}

func (k keyed) RoundTrip(r *http.Request) (*http.Response, error) {
	if k.key != "" && r.Method == http.MethodPost {
		r = r.Clone(r.Context())
		r.Header.Set(api.HeaderIdempotencyKey, k.key)
	}
	return k.RoundTripper.RoundTrip(r)
}

// whileSignedIn returns a context for a stream, which ends when the sign-in does.
func (v *visit) whileSignedIn() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(v.ctx)
	secret := v.cookieValue(signInCookie)
	go func() {
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(recheck):
			}
			if _, err := v.Guard.Visitor(ctx, secret); api.HasCode(err, api.CodeUnauthenticated) {
				return
			}
		}
	}()
	return ctx, cancel
}

// field is from a posted form, and query from the URL.
func (v *visit) field(name string) string { return v.r.PostForm.Get(name) }
func (v *visit) query(name string) string { return v.r.URL.Query().Get(name) }

// CanWrite reports whether to show what changes something, or looks into a guest.
func (v *visit) CanWrite() bool { return v.Who.Meets(access.Write) }

// CanAdminister reports whether to show what only an admin of the cluster may use.
func (v *visit) CanAdminister() bool { return v.Who.Meets(access.AdminCluster) }

// Once is for a form that makes something, so that sending it twice makes one.
func (*visit) Once() string { return rand.Text() }

// Here is this page, to come back to.
func (v *visit) Here() string { return v.With() }

// With is this page, with some parameters changed. An empty value removes one.
func (v *visit) With(pairs ...string) string {
	u := inside(v.r.URL.RequestURI())
	query := u.Query()
	query.Del(noticeParameter)
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Del(pairs[i])
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// Paged reports whether this is a later page of a list.
func (v *visit) Paged() bool { return v.query("cursor") != "" }

// briefly is for a call that a page can do without, and that the client would otherwise keep trying.
func (v *visit) briefly() (context.Context, context.CancelFunc) {
	return context.WithTimeout(v.ctx, 3*time.Second)
}
