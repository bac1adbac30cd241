// Package sandbox says how a session stands for one of E2B's sandboxes.
//
// A sandbox is a session with the label "e2b/sandbox". Its settings are further
// labels under "e2b/", and its metadata is the rest. Nothing else is stored.
package sandbox

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// The labels that a sandbox's session has.
const (
	labelPrefix = "e2b/"
	// LabelSandbox is "true" once the sandbox is ready.
	LabelSandbox = labelPrefix + "sandbox"
	// LabelUser is who acts when a request names nobody. Empty means the image's user.
	LabelUser = labelPrefix + "user"
	// LabelDir is where that user's commands start.
	LabelDir = labelPrefix + "dir"
	// LabelShell stands in for /bin/bash, in a guest that has none.
	LabelShell = labelPrefix + "shell"
	// LabelPrivate is "true" if its ports need the traffic token.
	LabelPrivate = labelPrefix + "private"
	// LabelHostMask is the Host that its servers see.
	LabelHostMask = labelPrefix + "host-mask"
)

// Bash is the shell that the SDKs ask for.
const Bash = "/bin/bash"

const sessionPrefix = "ses_"

// ID returns the ID of a session's sandbox. It has no underscore, since it is part of host names.
func ID(sessionID string) string { return strings.TrimPrefix(sessionID, sessionPrefix) }

// SessionID reverses ID. Its error is NotFound, for what cannot be a sandbox's ID.
func SessionID(id string) (string, error) {
	if !api.IsID(sessionPrefix + id) {
		return "", NotFound(id)
	}
	return sessionPrefix + id, nil
}

// NotFound is the error for a sandbox that is not there.
func NotFound(id string) error {
	return api.Errorf(api.CodeNotFound, "sandbox %.64q was not found: it was killed, reached its time-out, or is in another project", id)
}

// State is what E2B would say that a sandbox is doing.
type State string

// The states.
const (
	Running State = "running"
	Paused  State = "paused"
	// Gone is also the state of a session that is no sandbox.
	Gone State = "gone"
)

// StateOf takes a deadline that has passed as having had its effect, which may still be under way.
func StateOf(s *api.Session) State {
	due := !s.Deadline.IsZero() && !time.Now().Before(s.Deadline)
	switch {
	case s.Labels[LabelSandbox] != "true", !s.DeletedAt.IsZero(), s.State == api.SessionExpired, s.State == api.SessionFailed,
		due && cmp.Or(s.OnDeadline, api.DeadlineDelete) == api.DeadlineDelete:
		return Gone
	case due, s.State != api.SessionRunning && s.State != api.SessionStarting:
		return Paused
	}
	return Running
}

// Answers reports whether a sandbox would serve a request: it runs, or the request would wake it.
func Answers(s *api.Session) bool {
	wakes := s.OnDeadline != api.DeadlineSuspend && s.DesiredState == api.DesiredActive && s.State != api.SessionCrashed
	state := StateOf(s)
	return state == Running || state == Paused && wakes
}

// Reserved reports whether a label's key is one that metadata cannot have.
func Reserved(key string) bool { return strings.HasPrefix(key, labelPrefix) }

// Metadata returns the labels that the sandbox's creator gave. It is never nil.
func Metadata(s *api.Session) map[string]string {
	metadata := map[string]string{}
	maps.Copy(metadata, s.Labels)
	maps.DeleteFunc(metadata, func(key, _ string) bool { return Reserved(key) })
	return metadata
}
