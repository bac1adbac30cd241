package api

import (
	"strings"
	"time"
)

// MaxInputBytes bounds one Input's data, and roughly one Output's.
const MaxInputBytes = 256 << 10

// WorkloadID is the ID of the command that a template's start became.
const WorkloadID = "start"

// CommandCreate starts a process in a guest. Commands live in the guest, so
// they are checkpointed, forked and rolled back with it.
type CommandCreate struct {
	// Command is an argument list. No shell reads it.
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir,omitempty"`
	// User is "user" or "user:group", each a name or a number. The default is the image's.
	User string `json:"user,omitempty"`
	// Stdin keeps standard input open for Input. Otherwise it is empty.
	Stdin bool `json:"stdin,omitempty"`
	// Detach lets the command run with no reader, keeping its latest output.
	// Otherwise it waits for a reader that falls behind.
	Detach bool `json:"detach,omitempty"`
	// Timeout kills the command and every process that it started. The guest
	// counts it, so time spent suspended is left out.
	Timeout Duration `json:"timeout,omitempty"`
	// Terminal gives the command a terminal of this size. Its input is then
	// open, and all of its output is Stdout.
	Terminal *TerminalSize `json:"terminal,omitempty"`
}

// TerminalSize counts characters.
type TerminalSize struct {
	Rows    uint16 `json:"rows" minimum:"1" maximum:"65535"`
	Columns uint16 `json:"columns" minimum:"1" maximum:"65535"`
}

// Command is a process that was started in a guest.
type Command struct {
	ID        string    `json:"id"`
	Command   []string  `json:"command"`
	Detached  bool      `json:"detached"`
	StartedAt time.Time `json:"started_at"`
	PID       int       `json:"pid"`
	User      string    `json:"user"`
	Stdin     bool      `json:"stdin,omitempty"`
	Terminal  bool      `json:"terminal,omitempty"`
	// OutputBytes is the offset that its output has reached.
	OutputBytes int64 `json:"output_bytes"`
	// ExitCode is nil while it runs, and 128 plus the number after a signal.
	ExitCode *int `json:"exit_code,omitempty"`
	// TimedOut is true if its Timeout ended it.
	TimedOut bool `json:"timed_out,omitempty"`
}

// Stream names one of a command's outputs.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Chunk is some of a command's output.
type Chunk struct {
	Stream Stream `json:"stream"`
	Data   []byte `json:"data"`
}

// Output is what a command wrote from an offset on, counted over both streams.
// The request waits a while for some, and may return none. Asking for an
// offset acknowledges all before it, so a read can be repeated safely.
type Output struct {
	Chunks []Chunk `json:"chunks,omitempty"`
	// Dropped counts bytes that were discarded before these chunks.
	Dropped    int64 `json:"dropped,omitempty"`
	NextOffset int64 `json:"next_offset"`
	// ExitCode is set once the command has ended and no output remains.
	ExitCode *int `json:"exit_code,omitempty"`
	// TimedOut comes with ExitCode, if the command's Timeout ended it.
	TimedOut bool `json:"timed_out,omitempty"`
}

// Input is the part of standard input that starts at Offset. Sending it twice
// is harmless. Input to a command that no longer reads is discarded.
type Input struct {
	// Writer tells callers apart. Each counts its own offsets from 0.
	Writer string `json:"writer,omitempty" maxLength:"64"`
	Offset int64  `json:"offset"`
	Data   []byte `json:"data,omitempty"`
	EOF    bool   `json:"eof,omitempty"`
}

// Signal is sent to a command's process group, and SIGKILL to every process
// that the command started. Name is as in "SIGTERM".
type Signal struct {
	Name string `json:"name"`
}

// Validate checks the request.
func (c CommandCreate) Validate() error {
	var v Validator
	if len(c.Command) == 0 {
		v.Addf("command", "is empty")
	}
	v.argv("command", c.Command)
	v.env("env", c.Env)
	v.Nest("timeout", c.Timeout.Validate())
	return v.Err()
}

func (v *Validator) argv(path string, args []string) {
	if len(args) > 0 && args[0] == "" {
		v.Addf(path, "names no program")
	}
	if strings.ContainsRune(strings.Join(args, ""), 0) {
		v.Addf(path, "holds a NUL byte")
	}
}

func (v *Validator) env(path string, env map[string]string) {
	for name, value := range Sorted(env) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			v.Addf(Key(path, name), `a variable's name cannot be empty or hold "=" or a NUL byte`)
		}
		if strings.ContainsRune(value, 0) {
			v.Addf(Key(path, name), "holds a NUL byte")
		}
	}
}
