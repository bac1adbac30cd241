package api

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// FoundWhole is the Found that names the whole answer.
	FoundWhole = "."

	maxReconcileBytes = 1024
	maxLookupFields   = 16
)

var (
	lookupFieldPattern = regexp.MustCompile(`\{([^{}]*)\}`)
	dotSegmentPattern  = regexp.MustCompile(`^[^?]*/\.\.?([/?]|$)`)
	urlTextPattern     = regexp.MustCompile(`^([A-Za-z0-9._~!$&'()*+,;=:@/?\[\]-]|%[0-9A-Fa-f]{2})*$`)
)

// Reconcile says how to ask a service whether a write in doubt took effect.
type Reconcile struct {
	// Path is what to GET, with a query if need be. A Selector in braces stands for that field of the write.
	Path string `json:"path"`
	// Found leads, by dots, to what the write made in the JSON answer.
	Found string `json:"found"`
	// AbsentAfter is how long the service may take to show a write. Without it, absence settles nothing.
	AbsentAfter Duration `json:"absent_after,omitempty"`
}

// FoundSteps returns the way down to Found.
func (r Reconcile) FoundSteps() []string {
	if r.Found == FoundWhole {
		return nil
	}
	return strings.Split(r.Found, ".")
}

// Template splits Path at its fields. Each field lies between the texts at its own index and the next.
func (r Reconcile) Template() (texts []string, fields []Selector, _ error) {
	if !strings.HasPrefix(r.Path, "/") || strings.HasPrefix(r.Path, "//") {
		return nil, nil, fmt.Errorf(`%q is not a path such as "/v1/charges?invoice={body.invoice}", with no scheme or host`, r.Path)
	}
	texts = lookupFieldPattern.Split(r.Path, -1)
	for _, text := range texts {
		if !urlTextPattern.MatchString(text) {
			return nil, nil, fmt.Errorf("%q has a character that a URL cannot: percent-encode it, and put braces only around a field", text)
		}
	}
	for _, match := range lookupFieldPattern.FindAllStringSubmatch(r.Path, -1) {
		s, err := ParseSelector(match[1])
		if err != nil {
			return nil, nil, err
		}
		fields = append(fields, s)
	}
	return texts, fields, nil
}

func (v *Validator) routeReconcile(path string, route Route, r EgressRule) {
	c := route.Reconcile
	switch {
	case c == nil:
		return
	case r.Protocol == ProtocolSMTP:
		v.Addf(path, "has no effect on email: remove it, or change protocol")
		return
	case route.TreatAs == TreatAsRead || route.TreatAs == TreatAsDeny:
		v.Addf(path, "only a write can be in doubt: remove it, or change treat_as")
	case strings.EqualFold(route.Method, "DELETE"):
		v.Addf(path, "a lookup finds what a write made, and a DELETE makes nothing: remove it")
	case r.Mode == ModeUnrecorded:
		v.Addf(path, "an unrecorded rule has no ledger to keep a doubt: remove it, or change mode")
	case r.Credential.Signs() && r.Credential.Service == "":
		v.Addf(path, "needs the credential's region and service, to sign its lookup for")
	}
	v.Nest(path+".path", checkLookup(route))
	v.Nest(path+".absent_after", c.AbsentAfter.Validate())
	if steps := c.FoundSteps(); slices.Contains(steps, "") || slices.Contains(steps, "*") || len(c.Found) > maxReconcileBytes {
		v.Addf(path+".found", `must name one place in the answer, in at most %d bytes: write one such as "data.0", or "." for all of it`, maxReconcileBytes)
	}
}

func checkLookup(route Route) error {
	if size := len(route.Reconcile.Path); size > maxReconcileBytes {
		return fmt.Errorf("has %d bytes, and the limit is %d", size, maxReconcileBytes)
	}
	texts, fields, err := route.Reconcile.Template()
	switch {
	case err != nil:
		return err
	case len(fields) == 0:
		return errors.New("has no field of the write, so it would find the same for every write: add one, such as {body.invoice}")
	case dotSegmentPattern.MatchString(route.Reconcile.Path):
		return errors.New(`has a "." or ".." segment: write the path that it stands for`)
	case len(fields) > maxLookupFields:
		return fmt.Errorf("has %d fields, and the limit is %d", len(fields), maxLookupFields)
	}
	for i, s := range fields {
		_, query, inQuery := strings.Cut(strings.Join(texts[:i+1], ""), "?")
		switch parameter := query[strings.LastIndexByte(query, '&')+1:]; {
		case s.Part == PartEnvelope || slices.Contains(s.Steps(), "*"):
			return fmt.Errorf("{%s} is not one field of a request: write body.NAME, query.NAME, header.NAME or path.NAME", s)
		case s.Part == PartPath && !route.hasWildcard(s.Name):
			return fmt.Errorf("the route's path has no {%s}", s.Name)
		case inQuery && !strings.Contains(parameter, "="):
			return fmt.Errorf("{%s} would let a guest name a parameter: put it after NAME=", s)
		}
	}
	return nil
}
