package agent

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// account is who a command runs as, or who owns a copied file.
type account struct {
	syscall.Credential
	name, home string
}

// findAccount resolves a user as the guest's files now describe it.
func findAccount(spec string) (account, error) {
	// An image need not have these, and numbers work without them.
	passwd, _ := os.ReadFile("/etc/passwd")
	group, _ := os.ReadFile("/etc/group")
	return resolveAccount(spec, string(passwd), string(group))
}

// resolveAccount reads "user" or "user:group", each a name or a number, as
// container runtimes do: naming a group leaves out the user's other groups.
func resolveAccount(spec, passwd, groups string) (account, error) {
	user, group, _ := strings.Cut(spec, ":")
	user = cmp.Or(user, "0")
	uid, entry, ok := findEntry(passwd, user, 6)
	if !ok {
		return account{}, api.Errorf(api.CodeCannotRun, "the guest's /etc/passwd has no user %q: add it, or give a number", user)
	}
	a := account{Credential: syscall.Credential{Uid: uid}, home: "/"}
	if uid == 0 {
		a.name, a.home = "root", "/root"
	}
	if entry != nil {
		a.name, a.home = entry[0], cmp.Or(entry[5], a.home)
		a.Gid, _ = parseID(entry[3])
	}
	if group != "" {
		a.Gid, _, ok = findEntry(groups, group, 3)
		if !ok {
			return account{}, api.Errorf(api.CodeCannotRun, "the guest's /etc/group has no group %q: add it, or give a number", group)
		}
	}
	a.Groups = []uint32{a.Gid}
	for _, entry := range entries(groups, 4) {
		member := group == "" && a.name != "" && slices.Contains(strings.Split(entry[3], ","), a.name)
		if gid, ok := parseID(entry[2]); ok && member && !slices.Contains(a.Groups, gid) {
			a.Groups = append(a.Groups, gid)
		}
	}
	return a, nil
}

// findEntry looks up a name or a number. A number needs no entry.
func findEntry(file, key string, fields int) (id uint32, entry []string, ok bool) {
	wanted, numeric := parseID(key)
	for _, entry := range entries(file, fields) {
		if id, ok := parseID(entry[2]); ok && (numeric && id == wanted || !numeric && entry[0] == key) {
			return id, entry, true
		}
	}
	return wanted, nil, numeric
}

// entries splits the lines that have at least this many fields.
func entries(file string, fields int) (all [][]string) {
	for line := range strings.Lines(file) {
		if entry := strings.Split(strings.TrimSpace(line), ":"); len(entry) >= fields {
			all = append(all, entry)
		}
	}
	return all
}

// parseID refuses the highest number, which tells the kernel to change nothing.
func parseID(text string) (uint32, bool) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 1<<32-1 {
		return 0, false
	}
	return uint32(id), true
}
