package api

import (
	"maps"
)

// MaxSessionEnvBytes bounds the names and values of a session's variables, inherited ones included.
const MaxSessionEnvBytes = 64 << 10

// SessionEnv is the variables that a session adds to each command's.
type SessionEnv struct {
	// Env was given at its creation, and goes over Inherited.
	Env map[string]string `json:"env,omitempty"`
	// Inherited is what a fork has from its checkpoint.
	Inherited map[string]string `json:"inherited,omitempty"`
}

// All returns the variables that a command gets. It is never nil.
func (e SessionEnv) All() map[string]string {
	all := map[string]string{}
	maps.Copy(all, e.Inherited)
	maps.Copy(all, e.Env)
	return all
}

// Validate checks the names and the size. Its errors quote no value.
func (e SessionEnv) Validate() error {
	var v Validator
	v.env("env", e.Env)
	size := 0
	for name, value := range e.All() {
		size += len(name) + len(value)
	}
	if size > MaxSessionEnvBytes {
		v.Addf("env", "has %d bytes with any that it inherits, and the limit is %d: put large values in files", size, MaxSessionEnvBytes)
	}
	return v.Err()
}
