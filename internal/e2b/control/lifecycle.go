package control

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// seconds is a time-out. If it is nil, it is the SDKs' default.
type seconds uint32

func (s *seconds) length() time.Duration {
	if s == nil {
		return 5 * time.Minute
	}
	// Cairn has no duration of 0.
	return max(time.Duration(*s)*time.Second, time.Millisecond)
}

func (s *seconds) duration() *api.Duration { return new(api.Duration(s.length().String())) }

type timeout struct {
	Timeout *seconds `json:"timeout"`
}

func (c call) kill() error {
	s, err := c.find(nil)
	if err != nil {
		return err
	}
	return c.done(c.client.Sessions.Delete(c.ctx, s.ID))
}

func (c call) setTimeout() error {
	var in timeout
	s, err := c.find(&in)
	if err != nil {
		return err
	}
	if s.DesiredState == api.DesiredSuspended {
		return api.Errorf(api.CodeWrongState, "sandbox %s is paused: connect to it first", sandbox.ID(s.ID))
	}
	_, err = c.client.Sessions.Update(c.ctx, s.ID, api.SessionUpdate{DeadlineIn: in.Timeout.duration()})
	return c.done(err)
}

func (c call) pause() error {
	var in struct {
		Memory *bool `json:"memory"`
	}
	s, err := c.find(&in)
	if err != nil {
		return err
	}
	if s.State == api.SessionSuspended {
		return sandbox.Errorf(http.StatusConflict, "sandbox %s is paused already", sandbox.ID(s.ID))
	}
	if isFalse(in.Memory) {
		if err := c.reboot(s); err != nil {
			return err
		}
	}
	_, err = c.client.Sessions.Update(c.ctx, s.ID, api.SessionUpdate{DesiredState: new(api.DesiredSuspended), DeadlineIn: new(api.Duration(""))})
	if err != nil && !s.Deadline.IsZero() {
		// It runs on, and must still end.
		_ = c.tidy(func(ctx context.Context, id string) error {
			left := api.Duration(max(time.Until(s.Deadline), time.Minute).String())
			_, err := c.client.Sessions.Update(ctx, id, api.SessionUpdate{DeadlineIn: &left})
			return err
		}, s.ID)
	}
	return c.done(err)
}

// reboot ends every process, and keeps every file.
func (c call) reboot(s *api.Session) error {
	code, err := c.client.Run(c.ctx, s.ID, api.CommandCreate{Command: []string{"sync"}, Timeout: "5m"}, client.Stdio{})
	if err == nil && code != 0 {
		err = api.Errorf(api.CodeGuestFailed, "sync exited with %d", code)
	}
	if err != nil {
		return fmt.Errorf("sandbox %s could not write out its files, so it runs on: %w", sandbox.ID(s.ID), err)
	}
	_, err = c.client.Sessions.Update(c.ctx, s.ID, api.SessionUpdate{DesiredState: new(api.DesiredActive), Reboot: true})
	return err
}

func (c call) connect() error {
	var in timeout
	s, err := c.find(&in)
	if err != nil {
		return err
	}
	if s.State == api.SessionCrashed {
		return api.Errorf(api.CodeWrongState, "sandbox %s has crashed: `cairn session resume %s` recovers what it can", sandbox.ID(s.ID), s.Name)
	}
	// Even an update that changes nothing is sent, since it needs the right to write.
	status, update := http.StatusOK, api.SessionUpdate{}
	if sandbox.StateOf(s) == sandbox.Paused {
		// The resume must not use up the time-out.
		resume := api.SessionUpdate{DesiredState: new(api.DesiredActive)}
		if !s.Deadline.IsZero() {
			resume.DeadlineIn = new(api.Duration(""))
		}
		if s, err = c.client.Sessions.Update(context.WithoutCancel(c.ctx), s.ID, resume); err != nil {
			return err
		}
		status = http.StatusCreated
	}
	if time.Until(s.Deadline) < in.Timeout.length() {
		update.DeadlineIn = in.Timeout.duration()
	}
	// A sandbox that was resumed gets its deadline even if the caller has gone.
	if s, err = c.client.Sessions.Update(context.WithoutCancel(c.ctx), s.ID, update); err != nil {
		return err
	}
	return sandbox.Reply(c.w, status, c.handle(s))
}
