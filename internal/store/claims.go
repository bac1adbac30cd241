package store

import "context"

const claimsPrefix = "clusters/"

// Claims returns the names under which clusters have claimed the store.
func (s *Store) Claims(ctx context.Context) (names []string, err error) {
	objects, err := s.backend.list(ctx, claimsPrefix)
	for _, o := range objects {
		names = append(names, o.name)
	}
	return names, err
}

// Claim records that a cluster keeps its data here. The name must have no slash.
func (s *Store) Claim(ctx context.Context, name string) error {
	return s.backend.put(ctx, claimsPrefix+name, nil)
}

// Disclaim undoes Claim.
func (s *Store) Disclaim(ctx context.Context, name string) error {
	return s.backend.remove(ctx, claimsPrefix+name)
}
