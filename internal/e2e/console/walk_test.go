package console

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// These say who may use what. Any other route must refuse, so a new one fails the walk until it has been placed.
var (
	forAnyone = []string{"assets/{file...}", "sign-in", "enter", "oidc", "oidc/callback"}
	// ownBusiness changes nothing but the visitor's own sign-in.
	ownBusiness = []string{"sign-out", "project"}
	forReader   = regexp.MustCompile(`^GET (\{\$\}|live|fleet(/checkpoints|/events)?|(actions|proposals|sessions|lineages)(/\{\w+\})?|sessions/\{session\}/(proposals|egress))$`)
)

// try sends a route what would be valid for the scene's own objects.
func (sc scene) try(v *visitor, route console.Route, form url.Values, header ...string) answer {
	v.t.Helper()
	path := strings.NewReplacer("{$}", "", "{session}", sc.Agent, "{checkpoint}", sc.Ready, "{action}", sc.Doubt, "{proposal}", sc.Refund).Replace(route.Path)
	if route.Method == http.MethodGet {
		query := url.Values{"path": {"/work"}, "a": {sc.Agent}, "b": {sc.Ready}}
		return v.get(path+"?"+query.Encode(), append(header, "Sec-WebSocket-Protocol", "cairn-shell, "+v.csrf)...)
	}
	for name, value := range map[string]string{"happened": "true", "action": sc.Doubt, "state": "suspended", "count": "1", "once": "once", "session": sc.Agent} {
		form.Set(name, value)
	}
	return v.post(path, form, header...)
}

func TestEveryRouteRefusesTheWrongVisitorAndChangesNothing(t *testing.T) {
	sc := inScene(t)
	nobody, outsider := sc.visitor(t), sc.signedIn(t, sc.token(t, "outsider", api.RoleAdmin))
	reader, writer := sc.signedIn(t, sc.token(t, "default", api.RoleReadOnly)), sc.signedIn(t, sc.token(t, "default", api.RoleWrite))
	latest := func() string { return testhost.Must(sc.Client.LatestEvents(t.Context(), false, ""))(t).Items[0].ID }
	before := latest()

	for _, route := range console.Routes() {
		name := route.Method + " " + route.Path
		expect := func(who string, got answer, status int) {
			if got.status != status {
				t.Errorf("%s, %s: want %d, got %v", name, who, status, got)
			}
		}
		if route.Method == http.MethodPost {
			expect("from another port", sc.try(writer, route, url.Values{}, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"), http.StatusForbidden)
			expect("from another origin", sc.try(writer, route, url.Values{}, "Origin", "http://127.0.0.1:1"), http.StatusForbidden)
		} else {
			expect("as another page's image", sc.try(writer, route, nil, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "image"), http.StatusForbidden)
		}
		if slices.Contains(forAnyone, route.Path) {
			continue
		}
		got := sc.try(nobody, route, url.Values{})
		if policy := got.header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", name, policy)
		}
		if !strings.Contains(got.body, "<h1>Sign in</h1>") {
			t.Errorf("%s, with no sign-in: %v", name, got)
		}
		if route.Method == http.MethodPost {
			expect("with another's CSRF token", sc.try(writer, route, url.Values{"csrf": {reader.csrf}}), http.StatusForbidden)
		}
		if slices.Contains(ownBusiness, route.Path) {
			continue
		}

		got = sc.try(reader, route, url.Values{})
		if forReader.MatchString(name) {
			expect("a reader", got, http.StatusOK)
		} else {
			expect("a reader", got, http.StatusForbidden)
		}
		if _, content, _ := strings.Cut(got.body, "<main"); strings.Contains(content, `method="post"`) || strings.Contains(content, "…") || strings.Contains(content, "invoice") {
			t.Errorf("%s shows a reader a button or a body: %v", name, got)
		}

		got = sc.try(outsider, route, url.Values{})
		if strings.Contains(route.Path, "/{") || route.Path == "compare" {
			expect("another project", got, http.StatusNotFound)
		}
		if strings.Contains(got.body, "billing-agent") || strings.Contains(got.body, "example.com") {
			t.Errorf("%s shows the scene to another project: %v", name, got)
		}
	}
	family := testhost.Must(sc.Client.Sessions.Get(t.Context(), sc.Agent))(t).FamilyID
	if got := outsider.get("lineages/" + family); got.status != http.StatusNotFound {
		t.Errorf("another project, by the family's ID: %v", got)
	}
	if latest() != before {
		t.Errorf("the walk changed something: %+v", testhost.Must(sc.Client.LatestEvents(t.Context(), false, ""))(t).Items[:3])
	}
}

func TestNothingOfAGuestsIsAPageOnTheConsolesOrigin(t *testing.T) {
	sc := inScene(t)
	v := sc.signedIn(t, sc.token(t, "default", api.RoleWrite))
	got := v.get("sessions/" + sc.Agent + "/file?path=" + url.QueryEscape("/work/<img src=x>.html"))
	if got.body != markup+"\n" || got.header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(got.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("a file came with %v: %v", got.header, got)
	}
	port := sc.origin + "/v1/sessions/" + sc.Agent + "/ports/80/"
	for _, got := range []answer{v.get(port), v.get(port, "Authorization", "Bearer "+v.cookie().Value)} {
		if got.status != http.StatusUnauthorized {
			t.Errorf("a guest's port, with the cookie: %v", got)
		}
	}
}

func TestShellNeedsTheConsolesOwnPageAndEndsWithItsToken(t *testing.T) {
	sc := inScene(t)
	token := sc.token(t, "default", api.RoleWrite)
	v := sc.signedIn(t, token)
	dial := func(origin, csrf string) (*websocket.Conn, error) {
		conn, _, err := websocket.Dial(t.Context(), v.base+"sessions/"+sc.Retry+"/shell", &websocket.DialOptions{ //nolint:bodyclose // Dial does
			HTTPClient: v.Client, HTTPHeader: http.Header{"Origin": {origin}}, Subprotocols: []string{"cairn-shell", csrf},
		})
		return conn, err
	}
	for origin, csrf := range map[string]string{"http://127.0.0.1:1": v.csrf, sc.origin: "wrong"} {
		if _, err := dial(origin, csrf); err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("from %s with the token %s: %v", origin, csrf, err)
		}
	}
	conn := testhost.Must(dial(sc.origin, v.csrf))(t)
	defer conn.Close(websocket.StatusNormalClosure, "")
	if err := conn.Write(t.Context(), websocket.MessageText, []byte(`{"rows":24,"columns":80}`)); err != nil {
		t.Fatal(err)
	}
	go func() {
		for err := error(nil); err == nil; {
			_, _, err = conn.Read(t.Context())
		}
	}()
	running := func() bool {
		commands := testhost.Must(sc.Client.Commands(t.Context(), sc.Retry))(t)
		return slices.ContainsFunc(commands, func(c api.Command) bool { return c.Terminal && c.ExitCode == nil && c.OutputBytes > 0 })
	}
	testhost.Eventually(t, "the shell prompts", running)
	if err := sc.Client.RevokeToken(t.Context(), token.ID); err != nil {
		t.Fatal(err)
	}
	testhost.Eventually(t, "the shell has been killed", func() bool { return !running() })
}

func TestFormThatIsSentTwiceActsOnce(t *testing.T) {
	sc := inScene(t)
	v := sc.signedIn(t, sc.token(t, "default", api.RoleWrite))
	for range 2 {
		if got := v.post("checkpoints/"+sc.Ready+"/fork", url.Values{"count": {"1"}, "once": {t.Name()}}); !strings.Contains(got.body, "Forked.") {
			t.Errorf("forking gave %v", got)
		}
	}
	made := slices.DeleteFunc(testhost.Must(sc.Client.Sessions.List(t.Context()))(t), func(s api.Session) bool { return !strings.HasPrefix(s.Name, "session-") })
	for _, s := range made {
		testhost.Must(sc.Client.WaitSession(t.Context(), s.ID))(t)
		if err := sc.Client.Sessions.Purge(t.Context(), s.ID); err != nil {
			t.Error(err)
		}
	}
	if len(made) != 1 {
		t.Errorf("it made %d forks", len(made))
	}
}
