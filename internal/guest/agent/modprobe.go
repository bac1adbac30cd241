package agent

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Modprobe loads the module with a name or an alias, after those that it needs.
func Modprobe(name string, parameters []string) error {
	index, err := readModuleIndex(modulesDir)
	if errors.Is(err, os.ErrNotExist) {
		return errors.New("this guest has no kernel modules: its kernel has none, or an earlier release built its template, which must then be built again")
	} else if err != nil {
		return err
	}
	modules := index.find(name)
	if len(modules) == 0 && !index.builtin[canonical(name)] {
		return fmt.Errorf("the guest's kernel has no module %q", name)
	}
	// An alias may name several, of which some need hardware that is not here.
	var failures []error
	for _, module := range modules {
		if err := index.load(module, strings.Join(parameters, " ")); err != nil {
			failures = append(failures, err)
		}
	}
	if len(failures) < len(modules) {
		return nil
	}
	return errors.Join(failures...)
}

// moduleIndex is what depmod wrote about a directory of modules.
type moduleIndex struct {
	dir string
	// files has each module's own, then those that it needs, the deepest last.
	files   map[string][]string
	builtin map[string]bool
	// aliases are lines of "alias PATTERN MODULE".
	aliases [][]string
	// wishes are lines of "softdep MODULE pre: NAME… post: NAME…".
	wishes [][]string
	tried  map[string]error
}

func readModuleIndex(dir string) (*moduleIndex, error) {
	index := &moduleIndex{dir: dir, files: map[string][]string{}, builtin: map[string]bool{}, tried: map[string]error{}}
	needs, err := readIndex(dir, "modules.dep")
	for _, files := range needs {
		files[0] = strings.TrimSuffix(files[0], ":")
		index.files[moduleIn(files[0])] = files
	}
	builtin, _ := readIndex(dir, "modules.builtin") // it comes with the kernel, or not at all
	for _, files := range builtin {
		index.builtin[moduleIn(files[0])] = true
	}
	var aliasesErr, wishesErr error
	index.aliases, aliasesErr = readIndex(dir, "modules.alias")
	index.wishes, wishesErr = readIndex(dir, "modules.softdep")
	return index, errors.Join(err, aliasesErr, wishesErr)
}

// readIndex returns the fields of each line that is not a comment.
func readIndex(dir, name string) (lines [][]string, _ error) {
	text, err := os.ReadFile(filepath.Join(dir, name))
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0][0] != '#' {
			lines = append(lines, fields)
		}
	}
	return lines, err
}

// canonical spells a name as the kernel does.
func canonical(name string) string { return strings.ReplaceAll(name, "-", "_") }

func moduleIn(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return canonical(name)
}

// find returns the modules that a name or an alias stands for.
func (index *moduleIndex) find(name string) (modules []string) {
	name = canonical(name)
	if index.files[name] != nil {
		return []string{name}
	}
	for _, alias := range index.aliases {
		if matches, _ := path.Match(canonical(alias[1]), name); matches {
			modules = append(modules, canonical(alias[len(alias)-1]))
		}
	}
	return modules
}

func (index *moduleIndex) load(module, parameters string) error {
	if err, tried := index.tried[module]; tried {
		return err
	}
	index.tried[module] = nil
	// Unpacking a module takes far longer than looking.
	if state, _ := os.ReadFile("/sys/module/" + module + "/initstate"); string(state) == "live\n" {
		return nil
	}
	files := index.files[module]
	var err error
	for _, file := range slices.Backward(files[1:]) {
		err = errors.Join(err, index.load(moduleIn(file), ""))
	}
	if err == nil {
		index.loadWishes(module, "pre:")
		err = insertModule(filepath.Join(index.dir, files[0]), parameters)
	}
	if err == nil {
		index.loadWishes(module, "post:")
	}
	index.tried[module] = err
	return err
}

// loadWishes loads what a module can do without, so a failure is no error.
func (index *moduleIndex) loadWishes(module, when string) {
	for _, wish := range index.wishes {
		if canonical(wish[1]) != module {
			continue
		}
		var section string
		for _, name := range wish[2:] {
			if strings.HasSuffix(name, ":") {
				section = name
			} else if section == when {
				for _, wished := range index.find(name) {
					_ = index.load(wished, "")
				}
			}
		}
	}
}
