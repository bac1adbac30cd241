package api

// Presets returns the names that EgressRule.Presets may hold.
func Presets() []string {
	return []string{"anthropic", "git", "graphql", "mcp", "npm", "openai", "stripe"}
}
