package api

import (
	"maps"
	"slices"
)

// Codes lists, in order, every code that the API returns.
func Codes() []Code { return slices.Sorted(maps.Keys(statuses)) }
