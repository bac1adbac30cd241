package catalog

// Under returns what stands, in a Subscription, for every key that starts with prefix.
func Under(prefix string) string { return prefix + "*" }

// A Bell is a Subscription whose notices wait on a channel. Several may come as one.
type Bell struct {
	*Subscription
	Rung <-chan struct{}
}

// NewBell returns a Bell for keys. The caller closes it.
func (c *Catalog) NewBell(keys ...string) Bell {
	rung := make(chan struct{}, 1)
	b := Bell{Rung: rung, Subscription: c.Subscribe(func() {
		select {
		case rung <- struct{}{}:
		default:
		}
	})}
	b.Set(keys...)
	return b
}
