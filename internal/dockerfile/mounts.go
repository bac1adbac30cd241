package dockerfile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
)

// caches follows a RUN's mounts. A cache may hold anything or nothing, so a
// directory on the disk will do for one. No other kind is as harmless.
func (w *stageWriter) caches(c *instructions.RunCommand) (dirs []MakeDir, _ error) {
	if err := c.Expand(w.expander(w.variables)); err != nil {
		return nil, err
	}
	for _, m := range instructions.GetMounts(c) {
		switch {
		case m.Type != instructions.MountTypeCache:
			return nil, fmt.Errorf("RUN --mount=type=%s is not supported: COPY the files that it needs, and put credentials in the build policy", m.Type)
		case m.Target == "" || m.From != "":
			return nil, errors.New("RUN --mount=type=cache needs a target, and takes no from")
		}
		dir := MakeDir{w.absolute(m.Target), w.Config.User}
		if m.UID != nil {
			dir.User = fmt.Sprintf("%d:%d", *m.UID, *cmp.Or(m.GID, new(uint64)))
		}
		dirs = append(dirs, dir)
	}
	return dirs, nil
}
