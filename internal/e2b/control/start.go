package control

import (
	"cmp"
	"errors"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

const (
	// envdVersion is the one from which the SDKs use all that Cairn serves.
	envdVersion = "0.6.4"
	usualUser   = "user"
	// startAllowance clears away a session whose start hostd did not see to its end.
	startAllowance api.Duration = "15m"
)

// handle is what an SDK needs to use a sandbox. With no domain in it, the SDK keeps to E2B_DOMAIN.
type handle struct {
	identity
	AccessToken  string `json:"envdAccessToken"`
	TrafficToken string `json:"trafficAccessToken,omitempty"`
}

// start makes a session, and makes it a sandbox once it runs. The time-out counts from then.
func (c call) start(create api.SessionCreate, timeout *seconds) (*handle, error) {
	labels, onDeadline := maps.Clone(create.Labels), create.OnDeadline
	create.NamePrefix, create.Labels, create.OnDestroy = "e2b-", maps.Clone(labels), api.OnDestroyPurge
	create.DeadlineIn, create.OnDeadline = startAllowance, api.DeadlineDelete
	delete(create.Labels, sandbox.LabelSandbox)
	created, err := c.client.Sessions.Create(c.ctx, create)
	if err != nil {
		return nil, err
	}
	s, err := c.client.WaitSession(c.ctx, created.ID)
	if err == nil && labels[sandbox.LabelSandbox] == "" {
		err = c.survey(s.ID, labels)
	}
	if err == nil {
		s, err = c.client.Sessions.Update(c.ctx, s.ID, api.SessionUpdate{
			MetaUpdate: api.MetaUpdate{Labels: &labels}, DeadlineIn: timeout.duration(), OnDeadline: &onDeadline,
		})
	}
	if err != nil {
		return nil, errors.Join(err, c.tidy(c.client.Sessions.Purge, created.ID))
	}
	return c.handle(s), nil
}

// survey adds the labels that make up for what a guest lacks of an E2B template.
func (c call) survey(sessionID string, labels map[string]string) error {
	var usersHome, imagesHome, workDir, bash *api.FileEntry
	var group errgroup.Group
	for entry, ref := range map[**api.FileEntry]api.FileRef{
		&usersHome: {Path: "~", User: usualUser}, &imagesHome: {Path: "~"}, &workDir: {Path: "."}, &bash: {Path: sandbox.Bash},
	} {
		group.Go(func() (err error) {
			*entry, err = c.client.Files(sessionID).Stat(c.ctx, ref)
			if api.HasCode(err, api.CodeFileNotFound) || api.HasCode(err, api.CodeCannotRun) || api.HasCode(err, api.CodePermissionDenied) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	labels[sandbox.LabelSandbox] = "true"
	if usersHome != nil {
		labels[sandbox.LabelUser] = usualUser
	}
	if workDir != nil && workDir.Path == "/" {
		workDir = nil
	}
	labels[sandbox.LabelDir] = cmp.Or(workDir, usersHome, imagesHome, &api.FileEntry{Path: "/"}).Path
	if bash == nil {
		labels[sandbox.LabelShell] = "/bin/sh"
	}
	return nil
}

// handle is only for a caller who has just shown that they may write.
func (c call) handle(s *api.Session) *handle {
	c.directory.Remember(s)
	return &handle{identity: identify(s), AccessToken: c.cairn.AccessToken(s.ID), TrafficToken: c.cairn.TrafficToken(s.ID)}
}
