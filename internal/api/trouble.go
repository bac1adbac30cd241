package api

import "time"

// TroubleCode names a kind of Trouble. The codes are stable.
type TroubleCode string

// Trouble is one thing that is wrong with a running session.
type Trouble struct {
	Code TroubleCode `json:"code"`
	// Detail says what is wrong, and the way out.
	Detail string    `json:"detail"`
	Since  time.Time `json:"since"`
}
