package server

// Storage is the part of Config that looks after the store.
type Storage struct{}

func (s *server) gcRoutes() {}
