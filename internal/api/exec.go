package api

import "encoding/json"

// MaxExecBytes bounds an exec's inputs, as JSON, and also the output that is kept.
const MaxExecBytes = 256 << 10

// Exec is the record of a command that Terraform ran, which lets it refresh and
// import the command without the guest. It goes when its session does.
type Exec struct {
	// ID is the command's.
	ID               string `json:"id"`
	SessionID        string `json:"session_id"`
	CaptureOutput    bool   `json:"capture_output"`
	AllowedExitCodes []int  `json:"allowed_exit_codes"`
	ExitCode         int    `json:"exit_code"`
}

// ExecInputs is what a command was run with.
type ExecInputs struct {
	Command  []string          `json:"command"`
	Env      map[string]string `json:"env,omitempty"`
	Triggers map[string]string `json:"triggers,omitempty"`
}

// ExecDetail is the part of an exec that may be sensitive. hostd stores it
// sealed, and gives it only to those who could have run the command.
type ExecDetail struct {
	ExecInputs
	Output []byte `json:"output,omitempty"`
}

// ExecCreate records a command that has ended. Sending it twice is harmless.
type ExecCreate struct {
	Exec
	Detail ExecDetail `json:"detail"`
}

// ExecUpdate changes what needs no new run.
type ExecUpdate struct {
	AllowedExitCodes []int `json:"allowed_exit_codes"`
}

// Validate checks that the command can be run, and then recorded.
func (in ExecInputs) Validate() error {
	var v Validator
	v.Nest("", CommandCreate{Command: in.Command, Env: in.Env}.Validate())
	if text, err := json.Marshal(in); err != nil || len(text) > MaxExecBytes {
		v.Addf("command", "with env and triggers, is longer than %d bytes: put large inputs in the template's files", MaxExecBytes)
	}
	return v.Err()
}

// Validate checks the request.
func (c ExecCreate) Validate() error {
	var v Validator
	if !IsID(c.ID) {
		v.Addf("id", "%q is not the ID of a command", c.ID)
	}
	if !IsID(c.SessionID) {
		v.Addf("session_id", "%q is not the ID of a session", c.SessionID)
	}
	v.Nest("", ExecUpdate{c.AllowedExitCodes}.Validate())
	v.Nest("detail", c.Detail.Validate())
	if len(c.Detail.Output) > MaxExecBytes {
		v.Addf("detail.output", "is longer than %d bytes", MaxExecBytes)
	}
	return v.Err()
}

// Validate checks the request.
func (u ExecUpdate) Validate() error {
	var v Validator
	for i, code := range u.AllowedExitCodes {
		v.between(Index("allowed_exit_codes", i), code, 0, 255)
	}
	return v.Err()
}
