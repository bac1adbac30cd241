package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/klauspost/compress/zstd"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

// These fail only on invalid options.
var (
	contentEncoder, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(api.MaxRecordedRequestBytes))
	contentDecoder, _ = zstd.NewReader(nil)
)

// Content is what a write said, in any protocol.
type Content struct {
	// Request must hold no credential. The ledger cuts it to size.
	Request api.RecordedRequest
	// Fields has what the fingerprint covers, besides the method, origin and path.
	Fields fields.Set
}

// contentHead is a Content but for its body, as it is stored.
type contentHead struct {
	Query     string              `json:"query,omitempty"`
	Header    map[string][]string `json:"header,omitempty"`
	BodyBytes int64               `json:"body_bytes,omitempty"`
	Partial   bool                `json:"partial,omitempty"`
	Fields    fields.Set          `json:"fields,omitempty"`
}

// keepContent returns the operations that store c with r's claim, if there is room.
// What is sealed is a line of JSON and then the body, compressed with zstd.
func (e *Execution) keepContent(ctx context.Context, r *record, c *Content) ([]clientv3.Op, error) {
	if c == nil {
		return nil, nil
	}
	room, err := e.contentRoom(ctx, requestBytes(c.Request))
	if err != nil || room == 0 {
		return nil, err
	}
	kept := cutRequest(c.Request, room)
	head, err := json.Marshal(contentHead{
		Query: kept.Query, Header: kept.Header, BodyBytes: kept.BodyBytes, Partial: kept.Partial, Fields: c.Fields.Trim(min(room, fields.MaxBytes)),
	})
	if err != nil {
		return nil, err
	}
	packed := contentEncoder.EncodeAll(append(append(head, '\n'), kept.Body...), nil)
	return []clientv3.Op{e.l.putInline(r, bodyContent, packed)}, nil
}

func headerBytes(name string, values []string) int {
	return len(name) + len(strings.Join(values, ", "))
}

func requestBytes(req api.RecordedRequest) int {
	size := len(req.Query) + len(req.Body)
	for name, values := range req.Header {
		size += headerBytes(name, values)
	}
	return size
}

// cutRequest returns at most room bytes of a request. The query and the headers
// then get a quarter each at most, so that they cannot crowd out the body.
func cutRequest(req api.RecordedRequest, room int) api.RecordedRequest {
	if requestBytes(req) <= room {
		return req
	}
	cut := api.RecordedRequest{Query: req.Query[:min(len(req.Query), room/4)], Header: map[string][]string{}, BodyBytes: req.BodyBytes, Partial: true}
	left := room / 4
	for name, values := range api.Sorted(req.Header) {
		if size := headerBytes(name, values); size <= left {
			cut.Header[name], left = values, left-size
		}
	}
	cut.Body = req.Body[:min(len(req.Body), room-requestBytes(cut))]
	return cut
}

// getContent returns nil if none was kept.
func (l *Ledger) getContent(ctx context.Context, r *record) (_ *Content, err error) {
	// An action that corrects a resolution stands for the request of the one that it corrects.
	for r.Corrects != "" {
		if r, err = l.find(ctx, r.Project, r.Corrects); err != nil {
			return nil, err
		}
	}
	packed, err := l.getBody(ctx, &query{}, r, bodyContent)
	if api.HasCode(err, api.CodeNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	plain, err := contentDecoder.DecodeAll(packed, nil)
	if err != nil {
		return nil, err
	}
	line, rest, _ := bytes.Cut(plain, []byte{'\n'})
	var head contentHead
	if err := json.Unmarshal(line, &head); err != nil {
		return nil, err
	}
	request := api.RecordedRequest{Query: head.Query, Header: head.Header, Body: rest, BodyBytes: head.BodyBytes, Partial: head.Partial}
	return &Content{Request: request, Fields: head.Fields}, nil
}

// Content returns what was kept of an action's request and of its answer.
func (l *Ledger) Content(ctx context.Context, project, id string) (shown api.ActionContent, _ error) {
	r, err := l.lookUp(ctx, project, id)
	if err != nil {
		return shown, err
	}
	c, err := l.getContent(ctx, r)
	if err != nil {
		return shown, err
	}
	if c != nil {
		shown.Request = &c.Request
	}
	if r.Answered {
		shown.Response, err = l.getAnswer(ctx, &query{}, r)
	}
	return shown, err
}
