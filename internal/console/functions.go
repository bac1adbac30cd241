package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// scoped gives a part of a page its value together with the visit.
type scoped struct {
	V  *visit
	It any
}

var functions = template.FuncMap{
	"scope": func(v *visit, it any) scoped { return scoped{v, it} },
	"asset": assetURL,
	"ago":   ago,
	"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"bytes": func(n int64) string { return humanize.IBytes(uint64(max(n, 0))) },
	"mib":   func(n int64) string { return humanize.IBytes(uint64(max(n, 0)) << 20) },
	"ms":    func(micros int64) string { return fmt.Sprintf("%.1f ms", float64(micros)/1000) },
	"span":  func(millis int64) time.Duration { return time.Duration(millis) * time.Millisecond },
	"count": count,
	"words": func(state any) string { return strings.ReplaceAll(fmt.Sprint(state), "_", " ") },
	"tone":  func(state any) string { return tones[fmt.Sprint(state)] },
	"what":  what,
}

// tones colours states. One that is missing is grey.
var tones = map[string]string{
	"running": "good", "done": "good", "sent": "good", "ok": "good", "active": "good", "added": "good",
	"starting": "info", "suspending": "info", "sending": "info", "pending": "info", "changed": "info",
	"in_doubt": "warn", "drained": "warn", "needs attention": "warn", "incompatible": "warn",
	"crashed": "bad", "failed": "bad", "dead": "bad", "missing": "bad", "corrupt": "bad", "removed": "bad",
}

// ago has no seconds, so that a page that is loaded again stays still.
func ago(t time.Time) string {
	if time.Since(t).Abs() < time.Minute {
		return "just now"
	}
	return humanize.Time(t)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// what names a write in one line.
func what(method, origin, path, operation string) string {
	if method == api.MethodMail {
		return "Email through " + origin
	}
	return strings.TrimSpace(method + " " + origin + path + " " + operation)
}
