package console

import (
	"bytes"
	"embed"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/preview"
)

//go:embed templates
var templateFiles embed.FS

// pages holds each of templates/*.html, with the parts that they share.
var pages = sync.OnceValue(func() map[string]*template.Template {
	parts := template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/parts/*.html"))
	names, _ := fs.Glob(templateFiles, "templates/*.html") // the pattern is valid
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(strings.TrimPrefix(name, "templates/"), ".html")] = template.Must(template.Must(parts.Clone()).ParseFS(templateFiles, name))
	}
	return all
})

// A page is what a template is given.
type page struct {
	// Name is the template's, and Section that of the link to mark in the navigation.
	Name, Section, Title string
	// Live has the browser load it again whenever something changes.
	Live bool
	Data any

	V      *visit
	Notice string
	status int
}

const noticeParameter = "done"

// notices are chosen by a word in the URL, so that no link can put its own text in the console's mouth.
var notices = map[string]string{
	"approved":     "Approved and sent.",
	"rejected":     "Rejected. It will not be sent.",
	"resolved":     "The doubt is settled.",
	"waived":       "Waived. The session may write in spite of that action.",
	"promoted":     "Promoted. Its writes were sent, and it now writes directly.",
	"abandoned":    "The promotion was given up. What it had sent stays sent.",
	"forked":       "Forked.",
	"rolled-back":  "Rolled back. The state that it left is a checkpoint in the trash.",
	"checkpointed": "The checkpoint was taken.",
	"deleted":      "The session was deleted.",
}

func (v *visit) show(p page) error {
	p.V, p.Notice = v, notices[v.query(noticeParameter)]
	var markup bytes.Buffer
	if err := pages()[p.Name].ExecuteTemplate(&markup, "layout", p); err != nil {
		return err
	}
	// This is done to the whole page, so that no field can be forgotten.
	text := preview.Visible(markup.Bytes())
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	v.w.WriteHeader(max(p.status, http.StatusOK))
	_, _ = v.w.Write(text) // the browser has gone
	return nil
}

// goTo ends a form, so that loading the next page again repeats nothing.
func (v *visit) goTo(target, notice string) error {
	u := inside(target)
	if notice != "" {
		query := u.Query()
		query.Set(noticeParameter, notice)
		u.RawQuery = query.Encode()
	}
	http.Redirect(v.w, v.r, u.String(), http.StatusSeeOther)
	return nil
}

// goBack returns to the page that a form was on, unless err is set.
func (v *visit) goBack(notice string, err error) error {
	if err != nil {
		return err
	}
	return v.goTo(v.field("back"), notice)
}

type failure struct {
	Detail, Back string
}

func (v *visit) fail(route Route, err error) {
	problem := api.ToProblem(err)
	if problem.Code == api.CodeInternal && v.r.Context().Err() == nil {
		v.Log.Error("the console could not serve a page", "route", route.Path, "error", err)
	}
	p := page{Name: "problem", Title: problem.Title, Data: failure{problem.Detail, inside(v.field("back")).String()}}
	if problem.Code == api.CodeUnauthenticated {
		if route.Need != "" && v.r.Method == http.MethodGet {
			http.Redirect(v.w, v.r, home+"sign-in?next="+url.QueryEscape(v.Here()), http.StatusSeeOther)
			return
		}
		p = v.signInForm(v.field("next"), problem.Detail)
	}
	p.status = problem.Status
	if err := v.show(p); err != nil {
		http.Error(v.w, problem.Detail, problem.Status)
	}
}
