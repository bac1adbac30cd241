package sandbox

import (
	"context"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const rememberedProjects = 16 << 10

// Directory finds the session for a request that names no project and has no Cairn token.
type Directory struct {
	catalog  *catalog.Catalog
	projects *lru.Cache[string, string] // by session ID
	// searching keeps callers, who need no token for it, from crowding etcd.
	searching *semaphore.Weighted
}

// NewDirectory only ever reads c.
func NewDirectory(c *catalog.Catalog) *Directory {
	projects, _ := lru.New[string, string](rememberedProjects) // it fails only for a size below 1
	return &Directory{catalog: c, projects: projects, searching: semaphore.NewWeighted(1)}
}

// Remember spares a later Find its search.
func (d *Directory) Remember(s *api.Session) { d.projects.Add(s.ID, s.Project) }

// Find returns a sandbox's session, unless it is Gone.
func (d *Directory) Find(ctx context.Context, id string) (*api.Session, error) {
	sessionID, err := SessionID(id)
	if err != nil {
		return nil, err
	}
	project, known := d.projects.Get(sessionID)
	if !known {
		return d.Search(ctx, func(candidate string) bool { return candidate == sessionID })
	}
	return d.load(ctx, project, sessionID)
}

// Search returns the first session whose ID is wanted, unless it is Gone. It reads no other record.
func (d *Directory) Search(ctx context.Context, wanted func(sessionID string) bool) (*api.Session, error) {
	if err := d.searching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.searching.Release(1)
	prefix := d.catalog.Sessions.Prefix()
	keys, err := d.catalog.Etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, api.Errorf(api.CodeUnavailable, "cannot look for the sandbox in etcd: %v", err)
	}
	for _, kv := range keys.Kvs {
		project, sessionID, _ := strings.Cut(string(kv.Key[len(prefix):]), "/")
		if wanted(sessionID) {
			d.projects.Add(sessionID, project)
			return d.load(ctx, project, sessionID)
		}
	}
	return nil, api.Errorf(api.CodeNotFound, "no sandbox matches the request")
}

func (d *Directory) load(ctx context.Context, project, sessionID string) (*api.Session, error) {
	record, err := d.catalog.Sessions.Get(ctx, project, sessionID)
	if err != nil {
		return nil, err
	}
	s := record.View()
	if StateOf(&s) == Gone {
		return nil, NotFound(ID(sessionID))
	}
	return &s, nil
}
