package fingerprint_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

func request(target, mediaType, body string, headers ...string) *fingerprint.Request {
	header := http.Header{"Content-Type": {mediaType}}
	for i := 0; i < len(headers); i += 2 {
		header.Add(headers[i], headers[i+1])
	}
	u, _ := url.ParseRequestURI(target)
	return &fingerprint.Request{Method: "POST", Origin: "https://pay", URL: u, Header: header, Body: fingerprint.ParseBody(header, []byte(body))}
}

func selectors(texts string) (parsed []api.Selector) {
	for text := range strings.FieldsSeq(texts) {
		s, _ := api.ParseSelector(text)
		parsed = append(parsed, s)
	}
	return parsed
}

func sum(mediaType, body string, headers ...string) string {
	return string(request("/", mediaType, body, headers...).Sum(nil))
}

func zipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// value is a JSON document. A leaf is its own text, and an object's members are
// named for their places.
type value struct {
	leaf     string
	object   bool
	children []*value
}

func randomValue(rng *rand.Rand, depth int, leaves *[]*value) *value {
	v := &value{object: rng.IntN(2) == 0}
	if depth == 0 || depth < 4 && rng.IntN(3) == 0 {
		v.leaf = []string{"null", "true", `""`, `"é\n"`, `"1"`, "0.1", fmt.Sprint(rng.Uint64(), "000001"), fmt.Sprintf(`"%x"`, rng.Uint32())}[rng.IntN(8)]
		*leaves = append(*leaves, v)
		return v
	}
	for range 1 + rng.IntN(4) {
		v.children = append(v.children, randomValue(rng, depth-1, leaves))
	}
	return v
}

// spell writes v with random spacing and order.
func (v *value) spell(rng *rand.Rand) string {
	space := func() string { return []string{"", " ", "\r\n\t"}[rng.IntN(3)] }
	if v.leaf != "" {
		return space() + strings.Replace(v.leaf, "é", []string{"é", `\u00e9`}[rng.IntN(2)], 1) + space()
	}
	parts := make([]string, len(v.children))
	for i, child := range v.children {
		parts[i] = child.spell(rng)
		if v.object {
			parts[i] = fmt.Sprintf(`%s"k%d"%s:%s`, space(), i, space(), parts[i])
		}
	}
	if !v.object {
		return "[" + strings.Join(parts, ",") + "]" + space()
	}
	rng.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	return "{" + strings.Join(parts, ",") + "}" + space()
}

func TestJSONIsComparedByItsValues(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var leaves []*value
		v := randomValue(rng, 4, &leaves)
		text := v.spell(rng)
		want := sum(jsonType, text)
		for how, got := range map[string]string{
			"order and spacing": sum(jsonType+"; charset=UTF-8", v.spell(rng), "Content-Length", "7"),
			"a byte-order mark": sum(jsonType, "\ufeff"+v.spell(rng)),
			"gzip and chunking": sum(jsonType, zipped(v.spell(rng)), "Content-Encoding", "gzip", "Transfer-Encoding", "chunked"),
		} {
			if got != want {
				t.Fatalf("%s changed the fingerprint of %s", how, text)
			}
		}
		leaf := leaves[rng.IntN(len(leaves))]
		if stem, large := strings.CutSuffix(leaf.leaf, "000001"); large {
			leaf.leaf = stem + "000002" // the same float64
		} else {
			leaf.leaf = "1"
		}
		if changed := v.spell(rng); sum(jsonType, changed) == want {
			t.Fatalf("%s and %s have one fingerprint", text, changed)
		}
	}
}

func TestFormsAreComparedByTheirFields(t *testing.T) {
	for seed := range uint64(100) {
		rng := rand.New(rand.NewPCG(seed, 0))
		values := make([]string, 1+rng.IntN(5))
		for i := range values {
			values[i] = fmt.Sprint("a &=\r\n--", rng.Uint64())
		}
		spell := func() (sums [3]string) {
			var (
				pairs []string
				body  bytes.Buffer
			)
			parts := multipart.NewWriter(&body)
			for _, i := range rng.Perm(len(values)) {
				pairs = append(pairs, fmt.Sprint("f", i, "=", strings.ReplaceAll(url.QueryEscape(values[i]), "+", []string{"+", "%20"}[rng.IntN(2)])))
				_ = parts.WriteField(fmt.Sprint("f", i), values[i])
			}
			_ = parts.Close()
			form := strings.Join(pairs, "&")
			return [3]string{sum(formType, form), string(request("/?"+form, "", "").Sum(nil)), sum(parts.FormDataContentType(), body.String())}
		}
		want := spell()
		if spell() != want {
			t.Fatalf("seed %d: order, escaping or a boundary changed a fingerprint", seed)
		}
		values[rng.IntN(len(values))] += " "
		for i, got := range spell() {
			if got == want[i] {
				t.Fatalf("seed %d: form %d kept its fingerprint with a changed value", seed, i)
			}
		}
	}
}

func TestRequestsThatDifferStayApart(t *testing.T) {
	with := func(change func(*fingerprint.Request)) *fingerprint.Request {
		r := request("/", jsonType, "{}")
		change(r)
		return r
	}
	all := []*fingerprint.Request{
		with(func(r *fingerprint.Request) { r.Method = "PUT" }), with(func(r *fingerprint.Request) { r.Origin = "http://pay" }),
		with(func(r *fingerprint.Request) { r.Credential = "other" }),
		request("/", jsonType, "{}", "Stripe-Account", "a"), request("/", jsonType, "{}", "Stripe-Account", "b"),
		request("/", jsonType, "{}", "Content-Encoding", "br"), request("/", "text/plain", "{}"), request("/", "text/plain", "{ }"),
	}
	for target := range strings.FieldsSeq("/a/b /a%2Fb /?a /?a= /?a=%zz /?a=%25zz /?a=1&a=2 /?a=2&a=1 /?a=1;b=2 /?i[][a]=1&i[][b]=2&i[][a]=3 /?i[][a]=1&i[][a]=3&i[][b]=2") {
		all = append(all, request(target, jsonType, "{}"))
	}
	for body := range strings.FieldsSeq(`{} [] [[]] [1,2] [2,1] [12] "1" 1 1.0 {"id":1} {"id":2} {"a":1,"a":2} {"a":2,"a":1} {"a":2} {"A":2} {}{}
		"\ud800" "\ud801" "\ufffd" {"jsonrpc":"2.0"} {"jsonrpc":"2.0","id":1} {"jsonrpc":"2.0","params":{"id":1}} {"jsonrpc":"2.0","params":{"id":2}}` + " \"\xff\" \"\xfe\"") {
		all = append(all, request("/", jsonType, body))
	}
	first := map[string]int{}
	for i, r := range all {
		if j, met := first[string(r.Sum(nil))]; met {
			t.Errorf("requests %d and %d have one fingerprint", j, i)
		}
		first[string(r.Sum(nil))] = i
	}
}

func TestVolatileAndIgnoredPartsAreDropped(t *testing.T) {
	ignore := selectors("body.at body.lines.*.nonce body.meta.run query.t header.x-run")
	for mediaType, body := range map[string]string{
		jsonType: `{"jsonrpc":"2.0","id":N,"params":{"_meta":{"n":N}},"at":N,"lines":[{"nonce":N,"sku":1}]}`,
		formType: "at=N&meta[run]=N&lines[0][nonce]=N&lines[0][sku]=1",
	} {
		spell := func(n string) *fingerprint.Request {
			return request("/?X-Amz-Signature="+n+"&t="+n, mediaType, strings.ReplaceAll(body, "N", n),
				"Idempotency-Key", n, "Authorization", n, "Cookie", n, "Date", n, "Traceparent", n, "X-Stainless-Retry-Count", n,
				"X-Stripe-Client-Telemetry", n, "Mcp-Session-Id", n, "X-Run", n)
		}
		if !bytes.Equal(spell("1").Sum(ignore), spell("2").Sum(ignore)) || bytes.Equal(spell("1").Sum(nil), spell("2").Sum(nil)) {
			t.Errorf("%s: the ignored fields, and only they, should not matter", mediaType)
		}
	}
}

func TestDeclaredKeys(t *testing.T) {
	for _, c := range []struct{ mediaType, body, key, want string }{
		{jsonType, `{"n":7}`, "body.n", "body.n=7"},
		{jsonType, `{"n":7.00}`, "body.n", "body.n=7"},
		{"text/plain", `{"n":"7"}`, "body.n", "body.n=7"},
		{formType, "n=7", "body.n", "body.n=7"},
		{formType, "m[n]=a+b", "body.m.n", `body.m.n="a b"`},
		{jsonType, `{"l":[{"n":12345678901234567891}]}`, "query.q body.l.0.n header.x-order", "body.l.0.n=12345678901234567891 header.x-order=h query.q=1"},
		{jsonType, `{"n":null}`, "body.n", ""},
		{jsonType, `{"n":""}`, "body.n", ""},
		{jsonType, `{"n":1,"n":2}`, "body.n", ""},
		{formType, "n=1&n=2", "body.n", ""},
		{jsonType, `{"n":`, "body.n", ""},
	} {
		got, err := request("/?q=1", c.mediaType, c.body, "X-Order", "h").Key(selectors(c.key))
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s of %s: got %q, %v; want %q", c.key, c.body, got, err, c.want)
		}
	}
}

// FuzzFingerprint checks, against encoding/json, that two bodies share a
// fingerprint only if they hold the same values, and that spelling never matters.
func FuzzFingerprint(f *testing.F) {
	f.Add(jsonType, `{"a":[1,"\u0041\""],"b":{}}`, `{"b":{},"a":[1,"A\""]}`)
	f.Add(formType, "a=1&b[]=%zz", "[9007199254740993]")
	f.Add("multipart/form-data; boundary=x", "--x\r\n\r\nbody\r\n--x--", "--x\r\n")
	decode := func(text string) (v any) {
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		_ = d.Decode(&v)
		return v
	}
	f.Fuzz(func(t *testing.T, mediaType, a, b string) {
		if sum(mediaType, a) != sum(mediaType, zipped(a), "Content-Encoding", "gzip") {
			t.Error("gzip changed the fingerprint")
		}
		_, _ = request("/", mediaType, a).Key(selectors("body.a.0"))
		if !json.Valid([]byte(a)) || !json.Valid([]byte(b)) || !utf8.ValidString(a) {
			return
		}
		var spaced bytes.Buffer
		if json.Indent(&spaced, []byte(a), " ", "") == nil && len(a) < 1<<16 && sum(jsonType, spaced.String()) != sum(jsonType, a) {
			t.Error("spacing changed the fingerprint")
		}
		// In an array, a JSON-RPC id counts like any other member.
		if sum(jsonType, "["+a+"]") == sum(jsonType, "["+b+"]") && !reflect.DeepEqual(decode(a), decode(b)) {
			t.Error("different values have one fingerprint")
		}
	})
}
