package access_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSignInsAndLinks(t *testing.T) {
	c, key := catalogtest.New(t)
	ctx := t.Context()
	here, there := access.Guard{Catalog: c, Key: key}, access.Guard{Catalog: catalog.New(c.Etcd), Key: key}

	t.Run("a link is spent once among all hosts", func(t *testing.T) {
		secret, _, err := here.CreateLink(ctx, access.Local("me", "a"))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := here.Visitor(ctx, secret); !api.HasCode(err, api.CodeUnauthenticated) {
			t.Errorf("as a sign-in's secret, the link gave %v", err)
		}
		var spent atomic.Int64
		var all sync.WaitGroup
		for _, host := range []access.Guard{here, there, here, there, here, there} {
			all.Go(func() {
				if _, err := host.SpendLink(ctx, secret); err == nil {
					spent.Add(1)
				}
			})
		}
		all.Wait()
		if spent.Load() != 1 {
			t.Errorf("it was spent %d times", spent.Load())
		}
	})

	t.Run("a sign-in works on another host until its time is up", func(t *testing.T) {
		secret := must(here.SignIn(ctx, must(access.Local("me", "a").Rights())))
		v := must(there.Visitor(ctx, secret))
		if caller := must(there.Authenticate(ctx, v.Token, "")); caller.Name != "me" {
			t.Errorf("the API takes it for %q", caller.Name)
		}
		_, id := api.ParseToken(v.Token)
		v.Record.ExpiresAt = time.Now()
		if err := c.UpdateSignIn(ctx, id, v.Record); err != nil {
			t.Fatal(err)
		}
		if _, err := there.Authenticate(ctx, v.Token, ""); !api.HasCode(err, api.CodeUnauthenticated) {
			t.Errorf("once expired, it gave %v", err)
		}
	})

	t.Run("past the limit, only that person's oldest of that kind ends", func(t *testing.T) {
		busy := access.Local("busy", "a")
		link := func(who access.Caller) string {
			secret, _, err := here.CreateLink(ctx, who)
			return must(secret, err)
		}
		signIn, others := must(here.SignIn(ctx, must(busy.Rights()))), link(access.Local("other", "a"))
		oldest, next := link(busy), link(busy)
		must(here.SpendLink(ctx, link(busy))) // which no longer counts
		for range catalog.MaxSignIns - 1 {
			link(busy)
		}
		if _, err := there.SpendLink(ctx, oldest); !api.HasCode(err, api.CodeUnauthenticated) {
			t.Errorf("the oldest link gave %v", err)
		}
		must(there.SpendLink(ctx, next))
		must(there.SpendLink(ctx, others))
		must(there.Visitor(ctx, signIn))

		for range catalog.MaxSignIns {
			must(here.SignIn(ctx, must(busy.Rights())))
		}
		if _, err := there.Visitor(ctx, signIn); !api.HasCode(err, api.CodeUnauthenticated) {
			t.Errorf("the oldest sign-in gave %v", err)
		}
	})

	t.Run("an admin of one project who reads all is no admin of the cluster", func(t *testing.T) {
		rights := catalog.SignIn{Name: "me", Project: "a", Roles: map[string]api.Role{"a": api.RoleAdmin}, Everywhere: api.RoleReadOnly}
		v := must(here.Visitor(ctx, must(here.SignIn(ctx, rights))))
		if !v.Meets(access.Admin) || !v.Meets(access.ReadCluster) || v.Meets(access.AdminCluster) {
			t.Errorf("in its own project it is %+v", v.Caller)
		}
		if other := must(here.Authenticate(ctx, v.Token, "b")); !other.Meets(access.Read) || other.Meets(access.Write) {
			t.Errorf("in another it is %+v", other)
		}
	})
}
