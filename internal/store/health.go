package store

import "context"

// DamagedPacks counts the packs in which a scrub or a reader has found damage. It costs one listing, and reads no pack.
func (s *Store) DamagedPacks(ctx context.Context) (int, error) {
	v, err := s.newSurvey(ctx)
	if err != nil {
		return 0, err
	}
	return len(v.damaged), nil
}
