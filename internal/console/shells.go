package console

import "sync"

// Shells is those that are open. They run in guests, so they would outlast hostd. Its zero value is ready.
type Shells struct {
	// ends has, for each visit, the func() that ends its shell.
	ends sync.Map
}

// End kills them all, and so must be called while the API is still served.
func (s *Shells) End() {
	var all sync.WaitGroup
	for _, end := range s.ends.Range {
		all.Go(end.(func()))
	}
	all.Wait()
}
