// Package apitest checks that a format has its own types, apart from the HTTP
// contract's, and that nothing is lost on the way between the two.
package apitest

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// CheckFormat fails if the JSON of one of values could hold a struct of package
// api, or if its type no longer reads and writes its line of the fixture, byte
// for byte. A line is a type's name, a space, and what a release wrote.
func CheckFormat(t *testing.T, fixture string, values ...any) {
	t.Helper()
	text, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	released := map[string]string{}
	for line := range strings.Lines(string(text)) {
		name, data, _ := strings.Cut(strings.TrimSpace(line), " ")
		released[name] = data
	}
	for _, value := range values {
		of := reflect.TypeOf(value)
		checkApart(t, of.Name(), of)
		decoded := reflect.New(of).Interface()
		if err := json.Unmarshal([]byte(released[of.Name()]), decoded); err != nil {
			t.Errorf("%s cannot read its line of %s: %v", of, fixture, err)
			continue
		}
		again, err := json.Marshal(decoded)
		if err != nil || string(again) != released[of.Name()] {
			t.Errorf("%s has changed (%v)\n now %s\n was %s", of, err, again, released[of.Name()])
		}
	}
}

func checkApart(t *testing.T, path string, of reflect.Type) {
	t.Helper()
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		checkApart(t, path, of.Elem())
	case reflect.Interface:
		t.Errorf("%s could hold anything", path)
	case reflect.Struct:
		if of.PkgPath() == reflect.TypeFor[api.Meta]().PkgPath() {
			t.Errorf("%s is an %s, so a change to the HTTP contract would change this format", path, of)
			return
		}
		for field := range of.Fields() {
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" {
				checkApart(t, path+"."+field.Name, field.Type)
			}
		}
	}
}

// CheckConversion fails unless convert gives each field of To the value of the
// field of From that has the same name. unset names those that From does not have.
func CheckConversion[From, To any](t *testing.T, convert func(From) To, unset ...string) {
	t.Helper()
	got, want := convert(Filled[From]()), Filled[To]()
	for _, name := range unset {
		reflect.ValueOf(&want).Elem().FieldByName(name).SetZero()
	}
	if !reflect.DeepEqual(got, want) {
		gotText, _ := json.Marshal(got) // only for the message
		wantText, _ := json.Marshal(want)
		t.Errorf("%v to %T loses a field\n got %s\nwant %s", reflect.TypeFor[From](), want, gotText, wantText)
	}
}
