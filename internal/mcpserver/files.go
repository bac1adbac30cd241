package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"io"
	"unicode/utf8"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	maxReadBytes, maxWriteBytes = 48 << 10, 2 << 20
	asText, asBase64            = "utf-8", "base64"
)

// File is the arguments that name a file.
type File struct {
	Target
	Path string `json:"path" jsonschema:"A relative path starts from the image's working directory, and ~/ from the user's home"`
	User string `json:"user,omitempty" jsonschema:"Whose permissions apply. The default is the image's user"`
}

func (f File) ref() api.FileRef { return api.FileRef{Path: f.Path, User: f.User} }

type readInput struct {
	File
	Offset int64 `json:"offset,omitempty" jsonschema:"The first byte to read"`
	Length int64 `json:"length,omitempty" jsonschema:"The most bytes to read"`
}

type readOutput struct {
	Content    string `json:"content"`
	Encoding   string `json:"encoding" jsonschema:"utf-8, or base64 for bytes that are not text"`
	Size       int64  `json:"size" jsonschema:"The bytes in the whole file"`
	Truncated  bool   `json:"truncated,omitempty" jsonschema:"The file goes on at next_offset"`
	NextOffset int64  `json:"next_offset,omitempty"`
}

type writeInput struct {
	File
	Content  string `json:"content"`
	Encoding string `json:"encoding,omitempty" jsonschema:"utf-8 (the default) or base64"`
	Mode     string `json:"mode,omitempty" jsonschema:"In octal, such as 755. The default is that of the file replaced, or else 644"`
}

type writeOutput struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}

func (s *server) offerFiles() {
	offer(s, "read_file", reads, "Read up to 48 KiB of a file in a session. If there is more, pass next_offset as offset. Binary data comes as base64.", s.readFile)
	offer(s, "write_file", changes|destroys|repeatable, "Make or replace a file of up to 2 MiB in a session, and the directories above it.", s.writeFile)
}

func (s *server) readFile(ctx context.Context, in readInput) (readOutput, error) {
	length := min(cmp.Or(in.Length, maxReadBytes), maxReadBytes)
	file, err := s.Client.Files(s.session(in.Target)).Read(ctx, api.FileRead{FileRef: in.ref(), Offset: in.Offset, Length: length})
	if err != nil {
		return readOutput{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, length))
	if err != nil {
		return readOutput{}, err
	}
	out := readOutput{Size: file.Size, Truncated: in.Offset+int64(len(data)) < file.Size}
	text := data
	if out.Truncated {
		text = wholeRunes(data)
	}
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		data, out.Content, out.Encoding = text, string(text), asText
	} else {
		out.Content, out.Encoding = base64.StdEncoding.EncodeToString(data), asBase64
	}
	if out.Truncated {
		out.NextOffset = in.Offset + int64(len(data))
	}
	return out, nil
}

func (s *server) writeFile(ctx context.Context, in writeInput) (_ writeOutput, err error) {
	data := []byte(in.Content)
	switch in.Encoding {
	case "", asText:
	case asBase64:
		data, err = base64.StdEncoding.DecodeString(in.Content)
		if err != nil {
			return writeOutput{}, api.Errorf(api.CodeInvalid, "content: %v", err)
		}
	default:
		return writeOutput{}, api.Errorf(api.CodeInvalid, "the encoding %q is unknown: choose %s or %s", in.Encoding, asText, asBase64)
	}
	if len(data) > maxWriteBytes {
		return writeOutput{}, api.Errorf(api.CodeTooLarge, "content has %d bytes, and the limit is %d: write it in parts, and join them with cat", len(data), maxWriteBytes)
	}
	entry, err := s.Client.Files(s.session(in.Target)).Write(ctx, api.FileWrite{FileRef: in.ref(), Mode: in.Mode}, bytes.NewReader(data))
	if err != nil {
		return writeOutput{}, err
	}
	return writeOutput{Path: shorten(entry.Path, api.MaxPathBytes), Size: entry.Size}, nil
}
