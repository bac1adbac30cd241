package control

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

const defaultPageSize = 100

func (c call) list() error {
	states := strings.FieldsFunc(strings.Join(c.r.URL.Query()["state"], ","), func(r rune) bool { return r == ',' })
	var v api.Validator
	for _, state := range states {
		api.OneOf(&v, "state", sandbox.State(state), sandbox.Running, sandbox.Paused)
	}
	if err := v.Err(); err != nil {
		return err
	}
	sessions, err := c.matching(states...)
	if err == nil {
		sessions, err = page(c, sessions)
	}
	if err != nil {
		return err
	}
	return c.replyWithAll(sessions)
}

// listRunning is the older route, which has no pages.
func (c call) listRunning() error {
	sessions, err := c.matching(string(sandbox.Running))
	if err != nil {
		return err
	}
	return c.replyWithAll(sessions)
}

func (c call) replyWithAll(sessions []api.Session) error {
	described, err := c.details(sessions...)
	if err != nil {
		return err
	}
	return sandbox.Reply(c.w, http.StatusOK, described)
}

// matching returns the sandboxes that the query selects, and that are in one of states, if any are given.
func (c call) matching(states ...string) ([]api.Session, error) {
	query := c.r.URL.Query()
	labels, err := parseMetadata(query.Get("metadata"))
	if err != nil {
		return nil, api.Errorf(api.CodeInvalid, "metadata: %v", err)
	}
	labels[sandbox.LabelSandbox] = "true"
	filter := client.Filter{Labels: labels, Template: untagged(query.Get("template"))}
	if after := query.Get("startedAfter"); after != "" {
		if filter.Since, err = time.Parse(time.RFC3339, after); err != nil {
			return nil, api.Errorf(api.CodeInvalid, "startedAfter: %v", err)
		}
	}
	sessions, err := c.client.Sessions.Find(c.ctx, filter)
	if api.HasCode(err, api.CodeNotFound) {
		return nil, nil // no such template
	}
	return slices.DeleteFunc(sessions, func(s api.Session) bool {
		state := sandbox.StateOf(&s)
		return state == sandbox.Gone || len(states) > 0 && !slices.Contains(states, string(state))
	}), err
}

// parseMetadata reads a query whose keys and values the SDKs escape twice.
func parseMetadata(text string) (map[string]string, error) {
	query, err := url.ParseQuery(text)
	metadata := map[string]string{}
	for escaped := range query {
		key, keyErr := url.PathUnescape(escaped)
		value, valueErr := url.PathUnescape(query.Get(escaped))
		metadata[key], err = value, cmp.Or(err, keyErr, valueErr)
	}
	return metadata, err
}

// page sorts objects by age, and returns those that the request asks for. Its token
// is a place in that order, so it holds when objects come and go.
func page[T any, P interface {
	*T
	Metadata() *api.Meta
}](c call, objects []T) ([]T, error) {
	query := c.r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPageSize)))
	if err != nil || limit < 1 {
		return nil, api.Errorf(api.CodeInvalid, "limit: %.20q is not a positive number", query.Get("limit"))
	}
	direction, ok := map[string]int{"asc": 1, "desc": -1, "": -1}[query.Get("order")]
	if !ok {
		return nil, api.Errorf(api.CodeInvalid, "order: %.20q is not asc or desc", query.Get("order"))
	}
	place := func(object T) string {
		meta := P(&object).Metadata()
		return fmt.Sprintf("%020d-%s", meta.CreatedAt.UnixNano(), meta.ID)
	}
	if after := query.Get("nextToken"); after != "" {
		objects = slices.DeleteFunc(objects, func(object T) bool { return direction*cmp.Compare(place(object), after) <= 0 })
	}
	slices.SortFunc(objects, func(a, b T) int { return direction * cmp.Compare(place(a), place(b)) })
	if len(objects) > limit {
		objects = objects[:limit]
		c.w.Header().Set("X-Next-Token", place(objects[limit-1]))
	}
	return objects, nil
}
