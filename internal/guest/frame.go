package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// A command's input and output travel as one line of JSON and then the raw
// bytes, since base64 would cost an emulated guest more than all else together.

// outputHead has chunks with no data, and the size of each.
type outputHead struct {
	Output
	Sizes []int `json:"sizes"`
}

// WriteOutput is the agent's side of Client.Output.
func WriteOutput(w io.Writer, output Output) error {
	var data [][]byte
	head := outputHead{Output: output}
	head.Chunks = nil
	for _, chunk := range output.Chunks {
		head.Chunks, head.Sizes = append(head.Chunks, Chunk{Stream: chunk.Stream}), append(head.Sizes, len(chunk.Data))
		data = append(data, chunk.Data)
	}
	return writeFrame(w, head, data...)
}

func parseOutput(frame []byte) (Output, error) {
	var head outputHead
	data, err := parseFrame(frame, &head)
	for i, size := range head.Sizes {
		if i >= len(head.Chunks) || size < 0 || size > len(data) {
			return Output{}, errors.New("the sizes of its chunks are wrong")
		}
		head.Chunks[i].Data, data = data[:size], data[size:]
	}
	return head.Output, err
}

// ParseInput is the agent's side of Client.Input.
func ParseInput(frame []byte) (input Input, err error) {
	data, err := parseFrame(frame, &input)
	input.Data = data
	return input, err
}

func writeFrame(w io.Writer, head any, data ...[]byte) error {
	line, err := json.Marshal(head)
	if err == nil {
		_, err = w.Write(slices.Concat(append([][]byte{line, {'\n'}}, data...)...))
	}
	return err
}

func parseFrame(frame []byte, head any) (data []byte, err error) {
	line, data, _ := bytes.Cut(frame, []byte{'\n'})
	return data, parseJSON(line, head)
}
