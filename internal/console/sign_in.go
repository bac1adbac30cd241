package console

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/sso"
)

const (
	signInCookie  = "console"
	knockCookie   = "knock"
	attemptCookie = "oidc"
)

type signInData struct {
	Next, Refusal string
	OIDC          bool
}

func (v *visit) signInForm(next, refusal string) page {
	return page{Name: "sign-in", Title: "Sign in", Data: signInData{inside(next).String(), refusal, v.Provider != nil}}
}

func (v *visit) signInPage() error { return v.show(v.signInForm(v.query("next"), "")) }

func (v *visit) signInByToken() error {
	caller, err := v.Guard.Authenticate(v.ctx, strings.TrimSpace(v.field("token")), "")
	if err != nil {
		return err
	}
	rights, err := caller.Rights()
	if err != nil {
		return err
	}
	return v.signIn(rights, v.field("next"))
}

type linkData struct {
	// Replaces is who the browser is signed in as.
	Code, Replaces string
}

// linkPage spends a link only for a client that has shown that it keeps cookies, and is not
// fetching ahead. So a chat program's preview gets a page with a button, and leaves the link good.
// So does a browser that is signed in, whose owner may not know that the link is someone else's.
func (v *visit) linkPage() error {
	current, err := v.visitor(v.ctx)
	if err != nil && !api.HasCode(err, api.CodeUnauthenticated) {
		return err
	}
	data := linkData{Code: v.query("code")}
	ahead := v.r.Method == http.MethodHead || v.r.Header.Get("Sec-Purpose")+v.r.Header.Get("Purpose")+v.r.Header.Get("X-Purpose") != ""
	knocked := v.query("knocked") != ""
	switch {
	case err == nil:
		data.Replaces = current.Name
	case !ahead && !knocked:
		v.setCookie(knockCookie, "1", access.LinkLife.Seconds())
		return v.goTo(v.With("knocked", "1"), "")
	case !ahead && v.cookieValue(knockCookie) != "":
		v.setCookie(knockCookie, "", 0)
		return v.signInByLink()
	}
	return v.show(page{Name: "enter", Title: "Sign in", Data: data})
}

func (v *visit) signInByLink() error {
	rights, err := v.Guard.SpendLink(v.ctx, v.r.FormValue("code"))
	if err != nil {
		return err
	}
	return v.signIn(rights, home)
}

func (v *visit) signIn(rights catalog.SignIn, next string) error {
	// A browser gives this cookie to a guest's server too, if `cairn forward` has put one
	// on another port of the same name. It must be of no use wherever the guest sends it.
	if isLoopbackName(v.r.Host) {
		rights.Address = v.address()
	}
	secret, err := v.Guard.SignIn(v.ctx, rights)
	if err != nil {
		return err
	}
	v.setCookie(signInCookie, secret, access.SignInLife.Seconds())
	return v.goTo(next, "")
}

func (v *visit) signOut() error {
	if err := v.Guard.SignOut(v.ctx, v.Who); err != nil {
		return err
	}
	v.setCookie(signInCookie, "", 0)
	return v.goTo(home+"sign-in", "")
}

func (v *visit) switchProject() error {
	if err := v.Guard.SwitchProject(v.ctx, v.Who, strings.TrimSpace(v.field("project"))); err != nil {
		return err
	}
	return v.goTo(home, "")
}

// errand is kept by the browser, sealed, so that any host can finish what another began.
type errand struct {
	sso.Attempt
	Next string
}

const errandPurpose = "console sign-in"

var errNoProvider = api.Errorf(api.CodeNotFound, "this hostd has no --oidc-issuer: sign in with a token, or with `cairn console`")

func (v *visit) beginOIDC() error {
	if v.Provider == nil {
		return errNoProvider
	}
	// The provider accepts only the addresses that it has been given for this client.
	target, attempt, err := v.Provider.Begin(v.ctx, "https://"+v.r.Host+home+"oidc/callback")
	if err != nil {
		return err
	}
	text, err := json.Marshal(errand{attempt, inside(v.query("next")).String()})
	if err != nil {
		return err
	}
	v.setCookie(attemptCookie, base64.RawURLEncoding.EncodeToString(v.Guard.Key.Seal(errandPurpose, text)), sso.AttemptLife.Seconds())
	http.Redirect(v.w, v.r, target, http.StatusSeeOther)
	return nil
}

func (v *visit) finishOIDC() error {
	if v.Provider == nil {
		return errNoProvider
	}
	var e errand
	// One that cannot be read stays empty, and so has expired.
	sealed, _ := base64.RawURLEncoding.DecodeString(v.cookieValue(attemptCookie))
	if text, err := v.Guard.Key.Open(errandPurpose, sealed); err == nil {
		_ = json.Unmarshal(text, &e)
	}
	v.setCookie(attemptCookie, "", 0)
	rights, err := v.Provider.Finish(v.ctx, e.Attempt, v.r.URL.Query())
	if err != nil {
		return err
	}
	return v.signIn(rights, e.Next)
}
