package policy

import (
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// Slack's Web API runs a method whether it comes as a GET or a POST, and its SDKs
// send writes as GETs and reads as POSTs. So only the method's name counts.
var slackPreset = preset{
	post:      slackEffect,
	getWrites: slackWrites,
	anyMethod: slackWrites,
	varying:   slackToken,
	judge:     judgeSlack,
}

var slackReads = strings.Fields(`
	api.test auth.test auth.teams.list bots.info openid.connect.userInfo migration.exchange
	apps.event.authorizations.list apps.manifest.export apps.manifest.validate blocks.validate
	assistant.search.context assistant.search.info search.all search.files search.messages
	bookmarks.list calls.info canvases.getContent canvases.sections.lookup chat.getPermalink chat.scheduledMessages.list
	conversations.history conversations.info conversations.list conversations.listConnectInvites conversations.members
	conversations.replies conversations.requestSharedInvite.list
	dnd.info dnd.teamInfo emoji.list files.info files.list files.remote.info files.remote.list
	pins.list reactions.get reactions.list reminders.info reminders.list stars.list
	slackLists.download.get slackLists.items.info slackLists.items.list
	team.accessLogs team.billableInfo team.billing.info team.externalTeams.list team.info team.integrationLogs
	team.preferences.list team.profile.get usergroups.list usergroups.users.list
	users.conversations users.discoverableContacts.lookup users.getPresence users.identity users.info users.list
	users.lookupByEmail users.profile.get workflows.featured.list
	admin.analytics.getFile admin.apps.activities.list admin.apps.approved.list admin.apps.config.lookup
	admin.apps.requests.list admin.apps.restricted.list admin.auth.policy.getEntities admin.barriers.list
	admin.conversations.getConversationPrefs admin.conversations.getCustomRetention admin.conversations.getTeams
	admin.conversations.lookup admin.conversations.restrictAccess.listGroups admin.conversations.search admin.emoji.list
	admin.functions.list admin.inviteRequests.approved.list admin.inviteRequests.denied.list admin.inviteRequests.list
	admin.roles.listAssignments admin.teams.admins.list admin.teams.list admin.teams.owners.list admin.teams.settings.info
	admin.usergroups.listChannels admin.users.getExpiration admin.users.list admin.users.session.getSettings
	admin.users.session.list admin.workflows.search
`)

// slackHarmless give the address of a WebSocket, which would be stale in a replay.
var slackHarmless = []string{"apps.connections.open", "rtm.connect"}

func atSlackAPI(q request) bool { return strings.HasPrefix(q.loosePath(), "/api/") }

func slackWrites(q request) bool { return atSlackAPI(q) && slackEffect(q) == writes }

func slackEffect(q request) effect {
	switch name, isMethod := strings.CutPrefix(q.URL.EscapedPath(), "/api/"); {
	case isMethod && slices.Contains(slackReads, name):
		return reads
	case isMethod && slices.Contains(slackHarmless, name):
		return harmless
	}
	return writes
}

// slackToken leaves alone a webhook's body, whose members are the caller's own.
func slackToken(q request) []api.Selector {
	if !atSlackAPI(q) {
		return nil
	}
	return selectors("body.token", "query.token")
}

// slackFailures are the errors that are Slack's own fault. It warns that a part of the call may have succeeded.
var slackFailures = []string{"fatal_error", "internal_error", "service_unavailable", "update_failed", "unknown_error", ""}

func judgeSlack(q request, resp *api.Response) Verdict {
	if resp.Status != http.StatusOK || !atSlackAPI(q) {
		return Verdict{}
	}
	answer := jsontree.Parse(resp.Body)
	switch code := answer.Get("error").Text(); {
	case answer.Get("ok").Text() != "false":
		return Verdict{}
	case slices.Contains(slackFailures, code):
		return verdict(api.ActionInDoubt, resp, code)
	case strings.HasPrefix(code, "failed_for_some_") || strings.HasPrefix(code, "partial_"):
		return Verdict{} // the rest was done
	default:
		return verdict(api.ActionVoid, resp, code)
	}
}
