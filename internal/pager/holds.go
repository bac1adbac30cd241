package pager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Hold keeps a layer of a volume under a name, with a note, so that other volumes can open over it
// before it is stored. Nothing that happens to the volume affects it. It ends with Release, or with the pager.
func (c *Client) Hold(ctx context.Context, id string, layer Layer, name string, note []byte) error {
	_, err := c.call(ctx, request{Op: opHold, Spec: Spec{ID: id, Hold: name}, Layer: layer, Note: note})
	return err
}

// Holds returns the sorted names of the holds.
func (c *Client) Holds(ctx context.Context) ([]string, error) {
	resp, err := c.call(ctx, request{Op: opHolds})
	return resp.IDs, err
}

// Note returns a hold's note. Like the next two, it fails with ErrNotOpen if there is no such hold.
func (c *Client) Note(ctx context.Context, name string) ([]byte, error) {
	resp, err := c.call(ctx, request{Op: opNote, Spec: Spec{Hold: name}})
	return resp.Note, err
}

// CommitHold stores a hold's content. If that lies over another hold, it fails until the other is rebased.
func (c *Client) CommitHold(ctx context.Context, name string) (Committed, error) {
	resp, err := c.call(ctx, request{Op: opCommitHold, Spec: Spec{Hold: name}})
	return resp.Committed, err
}

// Rebase gives a hold's volumes the image that CommitHold made as their base. The caller must keep
// that from collection. Only now can they be committed, or a Disk outlast the pager. It can be repeated.
func (c *Client) Rebase(ctx context.Context, name string, image store.Image) error {
	_, err := c.call(ctx, request{Op: opRebase, Spec: Spec{Hold: name, Base: image}})
	return err
}

// Release ends a hold, if it exists. Unless it was rebased, its volumes can be read no more.
func (c *Client) Release(ctx context.Context, name string) error {
	_, err := c.call(ctx, request{Op: opRelease, Spec: Spec{Hold: name}})
	return err
}

func (t *table) dispatchHold(ctx context.Context, req request) (resp response, err error) {
	t.changing.Lock()
	h := t.holds[req.Spec.Hold]
	if req.Op == opCommitHold && h != nil {
		t.changing.Unlock()
		resp.Committed, err = h.commit(ctx)
		return resp, err
	}
	defer t.changing.Unlock()
	switch {
	case req.Op == opHolds:
		resp.IDs = slices.Sorted(maps.Keys(t.holds))
	case req.Op == opHold:
		err = t.addHold(req)
	case h == nil && req.Op == opRelease:
	case h == nil:
		err = errReleased
	case req.Op == opNote:
		resp.Note = h.note
	case req.Op == opRebase:
		err = t.rebase(h, req.Spec.Base)
	case req.Op == opRelease:
		delete(t.holds, req.Spec.Hold)
		h.released.Store(true)
		h.letGo()
	}
	return resp, err
}

// addHold needs t.changing, as do the methods below.
func (t *table) addHold(req request) error {
	if t.holds[req.Spec.Hold] != nil {
		return fmt.Errorf("there is a hold %q already", req.Spec.Hold)
	}
	n, err := t.find(req.Spec.ID)
	if err := errors.Join(err, validateID(req.Spec.Hold)); err != nil {
		return err
	}
	h, err := n.hold(req.Layer, req.Note)
	if err == nil {
		t.holds[req.Spec.Hold] = h
	}
	return err
}

func (t *table) rebase(h *hold, image store.Image) error {
	if image.Size != h.of.size {
		return fmt.Errorf("the image has %d bytes, and the hold %d", image.Size, h.of.size)
	}
	for _, id := range t.openIDs() {
		if n, err := t.find(id); err == nil && n.disk != nil && n.base.hold == h {
			if err := n.disk.rebase(image); err != nil {
				return err
			}
		}
	}
	h.image.Store(&image)
	h.letGo()
	return nil
}

// resolve returns the hold that a volume is to open over, if any. One that is rebased gives way to its image.
func (t *table) resolve(spec *Spec) (*hold, error) {
	if spec.Hold == "" {
		return nil, nil
	}
	h := t.holds[spec.Hold]
	if h == nil {
		return nil, errReleased
	}
	if spec.Base.Size != h.of.size {
		return nil, fmt.Errorf("its base has %d bytes, and its hold %d", spec.Base.Size, h.of.size)
	}
	if image := h.image.Load(); image != nil {
		spec.Base, spec.Hold = *image, ""
		return nil, nil
	}
	return h, nil
}
