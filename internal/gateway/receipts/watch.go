package receipts

import "github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"

// Watch follows a guarded connection. Where a Receipt keeps an answer from being
// forgotten, a Watch keeps an exchange that hostd's end cut short from counting as seen.
type Watch struct{ receipt *Receipt }

// Watch takes a slot until End.
func (f *File) Watch() (Watch, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, err := f.take()
	if err != nil {
		return Watch{}, err
	}
	s.state = resting
	f.owners[s] = &Receipt{file: f, slot: s}
	return Watch{f.owners[s]}, nil
}

// Stake has the next hostd recover loss, if this one ends before Rest.
func (w Watch) Stake(loss ledger.Sighting) {
	w.receipt.change(func(s *slot) {
		var family, action [32]byte
		copy(family[:], loss.Family)
		copy(action[:], loss.ActionID)
		s.family, s.action, s.seq = family, action, loss.Seq
		s.state = staked
	})
}

// Rest undoes Stake.
func (w Watch) Rest() { w.receipt.change(func(s *slot) { s.state = resting }) }

// Lose is a Stake that neither Rest nor End undoes.
func (w Watch) Lose(loss ledger.Sighting) {
	w.Stake(loss)
	w.receipt.change(func(s *slot) {
		s.state = lost
		delete(w.receipt.file.owners, s)
	})
}

// End gives the slot up.
func (w Watch) End() { w.receipt.Lost() }
