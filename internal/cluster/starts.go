package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// ErrCopy means that another data directory serves under this host's ID.
var ErrCopy = errors.New("this data directory is a copy, or has been copied")

// tokens is the data directory's side of a catalog.HostStart. A crash can leave either in etcd.
type tokens struct {
	Current string `json:"current"`
	Next    string `json:"next,omitempty"`
}

// Admit makes this process the one that serves as its host, or returns ErrCopy.
// Call it before anything is changed in the host's name.
//
// The file at path holds the tokens. Two processes that can run at once must
// differ in place, so that a restart in the same place need not wait for a lease.
func (c *Cluster) Admit(ctx context.Context, path, place string) error {
	var own tokens
	if err := catalog.LoadFile(path, &own); err != nil {
		return err
	}
	// A machine that has just crashed or rebooted still has its lease.
	for deadline := time.Now().Add(Lease + Lease/2); ; time.Sleep(250 * time.Millisecond) {
		last, up, revision, err := c.catalog.LastStart(ctx, c.self.ID)
		switch {
		case err != nil:
			return err
		case last.Token == "":
		case last.Token != own.Current && last.Token != own.Next:
			return c.copyError("has since been started from another")
		case up && last.Place != place && time.Now().After(deadline):
			return c.copyError("is serving from another")
		case up && last.Place != place:
			continue
		}
		own = tokens{Current: last.Token, Next: rand.Text()}
		err = catalog.SaveFile(path, own)
		if err != nil {
			return err
		}
		start := &catalog.HostStart{Token: own.Next, Place: place}
		recorded, err := c.catalog.ChangeHost(ctx, c.self.ID, revision, catalog.HostChange{Start: start})
		if err != nil {
			return err
		}
		if recorded {
			c.token = own.Next
			return catalog.SaveFile(path, tokens{Current: c.token})
		}
	}
}

// checkStart returns ErrCopy if another process has been admitted since this one.
func (c *Cluster) checkStart(ctx context.Context) error {
	last, _, _, err := c.catalog.LastStart(ctx, c.self.ID)
	if err == nil && c.token != "" && last.Token != "" && last.Token != c.token {
		return c.copyError("has since been started from another")
	}
	return err
}

func (c *Cluster) copyError(what string) error {
	return fmt.Errorf("%w: host %s %s. Remove host.json from this one to join as a new host "+
		"or, if it is etcd that was put back from a copy, run `hostd restore --in-place`", ErrCopy, c.self.ID, what)
}
