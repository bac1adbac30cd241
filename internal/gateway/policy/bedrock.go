package policy

var bedrockPreset = preset{post: bedrockPost, varying: awsTokens, judge: judgeAWS}

var (
	// Agents and flows are missing, since they run their owners' tools and keep a history.
	bedrockReads = paths(
		`/model/{}/(invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)`,
		`/guardrail/{}/version/{}/apply`, `/knowledgebases/{}/retrieve`, `/rerank`, `/generateQuery`, `/optimize-prompt`,
	)
	bedrockSessions = paths(`/retrieveAndGenerate(Stream)?`)
)

func bedrockPost(q request) effect {
	if readsAtAWS(q, bedrockSessions) == reads {
		// The server adds the call to a session's history.
		return readsWithout(q.json(), "sessionId")
	}
	return readsAtAWS(q, bedrockReads)
}
