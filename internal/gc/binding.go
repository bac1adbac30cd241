package gc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const bindingKey = "store"

// A binding names the cluster's claim on its store: CLUSTER-ID.STORE-ID.
type binding struct {
	Claim string `json:"claim"`
}

// Bind ties a cluster and a store to each other at their first meeting, and
// afterwards fails if either is with another. Call it before using the store.
func (c *Collector) Bind(ctx context.Context) error {
	var bound binding
	found, err := c.Catalog.Load(ctx, bindingKey, &bound)
	if err != nil {
		return err
	}
	claims, err := c.Store.Claims(ctx)
	if err != nil {
		return err
	}
	if !found && c.stranger(claims) == "" {
		if bound, err = c.claim(ctx); err != nil {
			return err
		}
		if claims, err = c.Store.Claims(ctx); err != nil {
			return err
		}
	}
	if slices.Contains(claims, bound.Claim) {
		return nil
	}
	return c.mismatch(claims, bound)
}

// claim writes to the store first, so that etcd never names a claim that is not there.
func (c *Collector) claim(ctx context.Context) (binding, error) {
	mine := binding{c.ClusterID + "." + api.NewID("sto")}
	if err := c.Store.Claim(ctx, mine.Claim); err != nil {
		return mine, err
	}
	bound := mine
	err := catalog.LoadOrSave(ctx, c.Catalog, bindingKey, &bound)
	if err == nil && bound != mine {
		err = c.Store.Disclaim(ctx, mine.Claim)
	}
	return bound, err
}

// stranger returns another cluster's claim, if there is one.
func (c *Collector) stranger(claims []string) string {
	for _, claim := range claims {
		if cluster, _, _ := strings.Cut(claim, "."); cluster != c.ClusterID && api.IsID(cluster) {
			return claim
		}
	}
	return ""
}

// ownsStore fails unless the store is this cluster's alone.
func (c *Collector) ownsStore(ctx context.Context) error {
	var bound binding
	if _, err := c.Catalog.Load(ctx, bindingKey, &bound); err != nil {
		return err
	}
	claims, err := c.Store.Claims(ctx)
	if err != nil || slices.Contains(claims, bound.Claim) && c.stranger(claims) == "" {
		return err
	}
	return api.Errorf(api.CodeWrongState, "nothing was collected: %v", c.mismatch(claims, bound))
}

func (c *Collector) mismatch(claims []string, bound binding) error {
	if claim := c.stranger(claims); claim != "" {
		other, _, _ := strings.Cut(claim, ".")
		return fmt.Errorf("the store belongs to cluster %s, and this etcd is cluster %s: use that cluster's etcd, or another --store. "+
			"If that cluster is gone for good, delete clusters/%s from the store, and its data will be collected", other, c.ClusterID, claim)
	}
	return fmt.Errorf("this is not the store of cluster %s: pass the --store that its other hosts use, or a whole copy of it. "+
		"If that store is lost for good, create the empty file clusters/%s in this one", c.ClusterID, bound.Claim)
}
