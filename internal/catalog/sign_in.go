package catalog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	signInPrefix = "/cairn/sign-ins/"
	// MaxSignIns is how many sign-ins one person or token has, and how many links besides.
	MaxSignIns = 100
)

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

// peers starts a key for each record that has the same holder as s, and the same kind of ID.
func (s SignIn) peers(id string) string {
	kind, _, _ := strings.Cut(id, "_")
	return fmt.Sprintf("%sof/%s/%x/", signInPrefix, kind, sha256.Sum256([]byte(s.TokenID+"/"+s.Name)))
}

// CreateSignIn stores s, which may last up to RequestRetention, under a lease, so that nothing has to sweep it
// away. Past MaxSignIns it ends the holder's oldest, since a refusal would lock them out.
func (c *Catalog) CreateSignIn(ctx context.Context, id string, s SignIn) error {
	lease, err := requestLease(ctx, c.Etcd)
	if err != nil {
		return err
	}
	var t txn
	t.put(signInPrefix+id, s, clientv3.WithLease(lease))
	t.put(s.peers(id)+id, struct{}{}, clientv3.WithLease(lease))
	if err := t.commit(ctx, c.Etcd); err != nil {
		return err
	}
	peers, err := get(ctx, c.Etcd, s.peers(id), clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortDescend))
	if err != nil {
		return err
	}
	for _, kv := range peers.Kvs[min(len(peers.Kvs), MaxSignIns):] {
		key := string(kv.Key)
		if _, err := c.Txn(ctx, nil, clientv3.OpDelete(key), clientv3.OpDelete(signInPrefix+path.Base(key))); err != nil {
			return err
		}
	}
	return nil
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
		_, _ = c.Txn(ctx, nil, clientv3.OpDelete(s.peers(id)+id)) // or else it counts until its lease ends
	}
	return s, err
}
