package upgrade

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	aliasList   = regexp.MustCompile(`\nAliases:\n(.*)`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
)

func (s site) help(command []string) string {
	// A command that is gone shows in the comparison, along with all else that is.
	text, _ := s.program(command[0], append(slices.Clone(command[1:]), "--help")...).Output()
	return string(text)
}

// addCommand records what a command's help offers, unless that is only the help of its parent.
func (s surface) addCommand(command []string, help string) {
	name := strings.Join(command, " ")
	if !regexp.MustCompile(`\nUsage:\n  ` + name + `\s`).MatchString(help) {
		return
	}
	s[name] = part{}
	if aliases := aliasList.FindStringSubmatch(help); aliases != nil {
		for alias := range strings.SplitSeq(aliases[1], ",") {
			s[name+" alias "+strings.TrimSpace(alias)] = part{}
		}
	}
	_, flags, _ := strings.Cut(help, "Flags:\n")
	for _, flag := range flagLine.FindAllStringSubmatch(flags, -1) {
		s[name+" "+flag[2]] = part{kind: cmp.Or(when(flag[3] == "", "a switch"), "a flag with a value")}
		if flag[1] != "" {
			s[name+" "+flag[1]] = part{kind: flag[2]}
		}
	}
}

// keepsCommands asks for each released command by name, so today's help need not list it.
func keepsCommands(released, today site) {
	then, now := surface{}, surface{}
	for queue := [][]string{{"hostd"}, {"cairn"}}; len(queue) > 0; queue = queue[1:] {
		command, help := queue[0], released.help(queue[0])
		then.addCommand(command, help)
		now.addCommand(command, today.help(command))
		if _, ok := then[strings.Join(command, " ")+" --help"]; !ok {
			today.t.Errorf("the release's help for %q was not understood:\n%s", command, help)
		}
		if list := commandList.FindStringSubmatch(help); list != nil {
			for line := range strings.Lines(list[1]) {
				queue = append(queue, append(slices.Clone(command), strings.Fields(line)[0]))
			}
		}
	}
	if _, ok := then["cairn session create --template"]; !ok {
		today.t.Error("the walk did not reach the release's subcommands")
	}
	keeps(today.t, then, now)
}
