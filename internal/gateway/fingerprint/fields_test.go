package fingerprint_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

// differences gives the selectors, and then the parts in brackets. It checks that
// ignoring the selectors makes two requests match exactly when no part is left.
func differences(t *testing.T, a, b *fingerprint.Request, ignore string) string {
	t.Helper()
	names, parts := fields.Compare(a.Fields(selectors(ignore)), b.Fields(selectors(ignore)))
	all := selectors(ignore + " " + strings.Join(names, " "))
	if match := bytes.Equal(a.Sum(all), b.Sum(all)); match != (len(parts) == 0) {
		t.Errorf("without %q they match: %t, yet the parts are %q", names, match, parts)
	}
	return strings.TrimSpace(strings.TrimSuffix(fmt.Sprint(strings.Join(names, " "), " ", parts), "[]"))
}

func TestFieldsThatDifferAreNamedAsSelectors(t *testing.T) {
	doc := func(body string) *fingerprint.Request { return request("/", jsonType, body) }
	call := func(id int, at string) *fingerprint.Request {
		return doc(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"params":{"_meta":{"n":%[1]d},"arguments":{"at":%q}}}`, id, at))
	}
	upload := func(boundary, text string) *fingerprint.Request {
		part := "--" + boundary + "\r\nContent-Disposition: form-data; name=\"%s\"\r\n\r\n%s\r\n"
		return request("/", "multipart/form-data; boundary="+boundary, fmt.Sprintf(part+part+"--%s--\r\n", "to", "ann", "text", text, boundary))
	}
	many := func(last int) string { return "[" + strings.Repeat("0,", 5000) + fmt.Sprint(last, "]") }
	// All such bodies of one length have the same CRC.
	checked := func(text string) *fingerprint.Request {
		return request("/", "", string(binary.LittleEndian.AppendUint32([]byte(text), crc32.ChecksumIEEE([]byte(text)))))
	}
	for name, c := range map[string]struct {
		a, b         *fingerprint.Request
		ignore, want string
	}{
		"nested":             {doc(`{"a":1,"l":[{"x":1,"y":2}]}`), doc(`{"l":[{"y":3,"x":1}],"a":1}`), "", "body.l.0.y"},
		"absent":             {doc(`{"a":{"b":1},"c":1}`), doc(`{"d":1}`), "", "body.a body.c body.d"},
		"of another type":    {doc(`{"a":{"0":1},"b":1}`), doc(`{"a":[1],"b":"1"}`), "", "body.a body.b"},
		"already ignored":    {doc(`{"l":[{"at":1}],"b":1}`), doc(`{"l":[{"at":2}],"b":2}`), "body.l.*.at", "body.b"},
		"JSON-RPC":           {call(1, "then"), call(2, "now"), "", "body.params.arguments.at"},
		"a name with a dot":  {doc(`{"to":{"ann@example.com":1}}`), doc(`{"to":{}}`), "", "body.to"},
		"a sentence as name": {doc(`{"do as I say":1,"*":1,"a":1}`), doc(`{"a":2}`), "", "body.a [body]"},
		"a long array":       {doc(`{"a":1,"l":` + many(1) + `}`), doc(`{"a":1,"l":` + many(2) + `}`), "", "body.l"},
		"a form":             {request("/", formType, "a=1&meta[at]=1&l[]=1"), request("/", formType, "l[]=2&meta[at]=2&a=1"), "", "body.l body.meta.at"},
		"a word as a form":   {request("/", formType, "private"), request("/", formType, "mine"), "", "[body]"},
		"base64 as a form":   {request("/", formType, "cHJpdmF0ZQ=="), request("/", formType, "bWluZXM="), "", "[body]"},
		"a word as a query":  {request("/?private&a=1", "", ""), request("/?mine&a=2", "", ""), "", "query.a [query]"},
		"multipart":          {upload("one", "hello"), upload("two", "hi"), "", "body.text"},
		"text":               {request("/", "text/plain", `{"a":1}`), request("/", "text/plain", `{"a":2}`), "", "[body]"},
		"with its own CRC":   {checked("pay ann"), checked("pay bob"), "", "[body]"},
		"a query":            {request("/?a=1&t.1=1&X-Amz-Date=1", "", ""), request("/?f[x]=1&t.1=2&a=1", "", ""), "", "query.f[x] query.t.1"},
		"headers":            {request("/", "", "", "X-Nonce", "1", "Date", "1", "X-Try", "1"), request("/", "", "", "X-Nonce", "2"), "header.x-try", "header.x-nonce"},
		"nothing":            {doc(`{"a":1, "b":2}`), doc(`{"b":2,"a":1}`), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := differences(t, c.a, c.b, c.ignore); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOneChangedValueIsOneSelector(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var leaves []*value
		v := randomValue(rng, 4, &leaves)
		before := v.spell(rng)
		leaves[rng.IntN(len(leaves))].leaf = "1"
		got := differences(t, request("/", jsonType, before), request("/", jsonType, v.spell(rng)), "")
		if !strings.HasPrefix(got, "body.") || strings.Contains(got, " ") {
			t.Fatalf("got %q for one change to %s", got, before)
		}
	}
}

func TestTheFieldsOfALargeBodyAreSmallAndStillTrue(t *testing.T) {
	row := "[" + strings.Repeat("0,", 99) + "0]"
	table := "[" + strings.Repeat(row+",", 99) + row + "]"
	a := request("/", jsonType, `{"at":1,"table":`+table+`}`)
	// This one has less room left for the table's fields.
	b := request("/", jsonType, `{"at":`+row+`,"table":`+table+`}`)
	if got := differences(t, a, b, ""); got != "body.at" {
		t.Errorf("got %q", got)
	}
	if stored, err := json.Marshal(a.Fields(nil)); err != nil || len(stored) > 2*fields.MaxBytes {
		t.Errorf("they take %d bytes, %v", len(stored), err)
	}
}

func TestTheFieldsOfALargeBodyCostLessThanItsFingerprint(t *testing.T) {
	list := func(item string) string { return "[" + strings.Repeat(item+",", 49) + item + "]" }
	r := request("/", jsonType, list(list(`{"id":12345,"name":"ann","note":"hello"}`)))
	got, most := testing.AllocsPerRun(1, func() { r.Fields(nil) }), testing.AllocsPerRun(1, func() { r.Sum(nil) })
	if got > most {
		t.Errorf("they take %.0f allocations, and the fingerprint %.0f", got, most)
	}
}
