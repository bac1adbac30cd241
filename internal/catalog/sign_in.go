package catalog

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const signInPrefix = "/cairn/sign-ins/"

// SignIn is a browser's stay in the console, or a link that can begin one.
// Its key is derived from its secret, which is stored nowhere.
type SignIn struct {
	// Name is the actor of what it does.
	Name string `json:"name"`
	// Project is the one that it is looking at.
	Project string `json:"project"`
	// Roles is by project, and Everywhere is its role in all of them, if it has one.
	Roles      map[string]api.Role `json:"roles,omitempty"`
	Everywhere api.Role            `json:"everywhere,omitempty"`
	// TokenProject and TokenID name the token that it came from, and ends with.
	TokenProject string `json:"token_project,omitempty"`
	TokenID      string `json:"token_id,omitempty"`
	// Address, if set, is the only one from which it may be used.
	Address   string    `json:"address,omitempty"`
	ExpiresAt time.Time `json:"expires_at"`
}

// CreateSignIn stores s under a lease, so that nothing has to sweep it away.
func (c *Catalog) CreateSignIn(ctx context.Context, id string, s SignIn) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lease, err := c.Grant(ctx, time.Until(s.ExpiresAt)+time.Minute)
	if err != nil {
		return err
	}
	var t txn
	t.put(signInPrefix+id, s, clientv3.WithLease(lease.id))
	return t.commit(ctx, c.Etcd)
}

// UpdateSignIn replaces a record. It never brings back one that has ended.
func (c *Catalog) UpdateSignIn(ctx context.Context, id string, s SignIn) error {
	var t txn
	t.require(clientv3.Compare(clientv3.CreateRevision(signInPrefix+id), ">", 0), api.Errorf(api.CodeUnauthenticated, "the sign-in has ended: sign in again"))
	t.put(signInPrefix+id, s, clientv3.WithIgnoreLease())
	return t.commit(ctx, c.Etcd)
}

// SignIn returns a record, or one whose time is up if there is none.
func (c *Catalog) SignIn(ctx context.Context, id string) (s SignIn, _ error) {
	_, err := load(ctx, c.Etcd, signInPrefix+id, &s)
	return s, err
}

// TakeSignIn is SignIn, and deletes the record. Of several callers, only one gets it.
func (c *Catalog) TakeSignIn(ctx context.Context, id string) (s SignIn, _ error) {
	resp, err := c.Txn(ctx, nil, clientv3.OpDelete(signInPrefix+id, clientv3.WithPrevKV()))
	if err != nil {
		return s, err
	}
	for _, kv := range resp.Responses[0].GetResponseDeleteRange().GetPrevKvs() {
		err = Decode(kv.Key, kv.Value, &s)
	}
	return s, err
}
