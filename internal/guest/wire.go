package guest

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// These are the JSON of the routes. Package api explains the fields that it has too.

// CommandCreate starts a process.
type CommandCreate struct {
	Command  []string          `json:"command"`
	Env      map[string]string `json:"env,omitempty"`
	Dir      string            `json:"dir,omitempty"`
	User     string            `json:"user,omitempty"`
	Stdin    bool              `json:"stdin,omitempty"`
	Detach   bool              `json:"detach,omitempty"`
	Timeout  api.Duration      `json:"timeout,omitempty"`
	Terminal *TerminalSize     `json:"terminal,omitempty"`
}

// TerminalSize counts characters.
type TerminalSize struct {
	Rows    uint16 `json:"rows"`
	Columns uint16 `json:"columns"`
}

// Command is a process that was started.
type Command struct {
	ID          string    `json:"id"`
	Command     []string  `json:"command"`
	Detached    bool      `json:"detached"`
	StartedAt   time.Time `json:"started_at"`
	PID         int       `json:"pid"`
	User        string    `json:"user"`
	Stdin       bool      `json:"stdin,omitempty"`
	Terminal    bool      `json:"terminal,omitempty"`
	OutputBytes int64     `json:"output_bytes"`
	ExitCode    *int      `json:"exit_code,omitempty"`
	TimedOut    bool      `json:"timed_out,omitempty"`
}

// Chunk is some of a command's output.
type Chunk struct {
	Stream api.Stream `json:"stream"`
	Data   []byte     `json:"data"`
}

// Output is what a command wrote from an offset on.
type Output struct {
	Chunks     []Chunk `json:"chunks,omitempty"`
	Dropped    int64   `json:"dropped,omitempty"`
	NextOffset int64   `json:"next_offset"`
	ExitCode   *int    `json:"exit_code,omitempty"`
	TimedOut   bool    `json:"timed_out,omitempty"`
}

// Input is the part of standard input that starts at Offset.
type Input struct {
	Writer string `json:"writer,omitempty"`
	Offset int64  `json:"offset"`
	Data   []byte `json:"data,omitempty"`
	EOF    bool   `json:"eof,omitempty"`
}

// Signal names one, as in "SIGTERM".
type Signal struct {
	Name string `json:"name"`
}

// Ready names the port to probe.
type Ready struct {
	Command []string     `json:"command,omitempty"`
	Port    int          `json:"port,omitempty"`
	Path    string       `json:"path,omitempty"`
	Timeout api.Duration `json:"timeout,omitempty"`
}

// Copy is what an archive was unpacked to.
type Copy struct {
	Path    string `json:"path"`
	Files   int    `json:"files"`
	Bytes   int64  `json:"bytes"`
	Skipped int    `json:"skipped,omitempty"`
}

// identity is what a guest finds in /run/cairn/identity.json.
type identity struct {
	SessionID     string            `json:"session_id"`
	ExecutionID   string            `json:"execution_id"`
	Name          string            `json:"name"`
	GuestMetadata map[string]string `json:"guest_metadata"`
}

// Problem is a refusal. hostd reads only its code and detail.
type Problem struct {
	Title  string       `json:"title"`
	Status int          `json:"status"`
	Code   api.Code     `json:"code"`
	Detail string       `json:"detail"`
	Fields []FieldError `json:"fields,omitempty"`
}

// FieldError is one invalid part of a request.
type FieldError struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}
