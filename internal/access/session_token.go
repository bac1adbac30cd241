package access

import (
	"crypto/subtle"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// SessionToken returns a single-session token that has no record, so that any host can
// make and check it. It is for a part of hostd that acts for a caller whom it has checked
// itself. It cannot be revoked, so it must never be given out.
func SessionToken(key *keyring.Key, project, sessionID string) string {
	return api.FormatToken(project, sessionID, key.Sum("session token", []byte(project+"/"+sessionID)))
}

// sessionCaller reports whether token is the SessionToken of a session in project.
func (g Guard) sessionCaller(token, project, id string) (Caller, bool) {
	valid := strings.HasPrefix(id, "ses_") && subtle.ConstantTimeCompare([]byte(token), []byte(SessionToken(g.Key, project, id))) == 1
	return Caller{Project: project, Name: "session:" + id, role: api.RoleSession, sessionID: id}, valid
}
