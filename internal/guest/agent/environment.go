package agent

import (
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func environment(user account, create guest.CommandCreate) map[string]string {
	env := map[string]string{"PATH": defaultPath, "HOME": user.home}
	if user.name != "" {
		env["USER"] = user.name
	}
	for _, name := range variablesFor("/") {
		env[name] = systemBundle
	}
	if create.Terminal != nil {
		env["TERM"] = "xterm"
	}
	maps.Copy(env, create.Env)
	return env
}

// lookPath searches the command's own PATH, where exec.LookPath would search the agent's.
func lookPath(name, path, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, entry := range filepath.SplitList(path) {
		if !filepath.IsAbs(entry) {
			entry = filepath.Join(dir, entry)
		}
		candidate := filepath.Join(entry, name)
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return candidate, nil
		}
	}
	return "", api.Errorf(api.CodeCannotRun, "cannot run %q: it is not in the guest's PATH", name)
}
