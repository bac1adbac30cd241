package dockerfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func images(name string) (Config, error) {
	if name == "base" {
		return Config{User: "app", Dir: "/home", Env: map[string]string{"PATH": "/b", "MODE": "700"}, Entrypoint: []string{"init"}, Cmd: []string{"serve"}}, nil
	}
	return Config{OnBuild: name == "triggers"}, nil
}

func plan(text string, o Options) (*Stage, error) {
	text, err := Read(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return Plan(text, o, images)
}

// describe leaves the default PATH out.
func describe(s *Stage) string {
	env := func(all map[string]string) string {
		all = maps.Clone(all)
		maps.DeleteFunc(all, func(_, value string) bool { return value == defaultPath })
		return strings.TrimPrefix(fmt.Sprint(all), "map")
	}
	parts := []string{s.Image}
	for _, step := range s.Steps {
		switch r, c := step.Run, step.Copy; {
		case r != nil:
			parts = append(parts, fmt.Sprintf("run %q %s %s@%s%s", r.Command, env(r.Env), r.User, r.Dir, r.Script))
			if len(r.Caches) > 0 {
				parts = append(parts, fmt.Sprint("caches ", r.Caches))
			}
		case c != nil:
			to, _ := json.Marshal(c.To)
			parts = append(parts, fmt.Sprintf("copy %v %q %s", c.Sources, c.Inline, to))
			if c.From != nil {
				parts = append(parts, "from ("+describe(c.From)+")")
			}
		default:
			parts = append(parts, fmt.Sprint("mkdir ", *step.MakeDir))
		}
	}
	return strings.Join(append(parts, fmt.Sprintf("env %s starts %q %q", env(s.Config.Env), s.Config.Entrypoint, s.Config.Cmd)), "; ")
}

func TestInstructionsMeanWhatTheyDoInDocker(t *testing.T) {
	for name, c := range map[string]struct {
		text    string
		options Options
		want    string
	}{
		"the image's settings":                {text: "FROM base\nRUN a $B", want: `base; run ["/bin/sh" "-c" "a $B"] [MODE:700 PATH:/b] app@/home;`},
		"exec form":                           {text: "FROM scratch\nRUN [\"a\", \"$B\"]", want: `run ["a" "$B"] []`},
		"SHELL":                               {text: "FROM scratch\nSHELL [\"bash\", \"-ec\"]\nRUN a\nCMD b", want: `run ["bash" "-ec" "a"] [] @; env [] starts [] ["bash" "-ec" "b"]`},
		"ENV expands before it sets":          {text: "FROM base\nENV PATH=/a:$PATH OLD=$PATH", want: "env [MODE:700 OLD:/b PATH:/a:/b]"},
		"ARG reaches RUN alone":               {text: "FROM scratch\nARG A=1 B=2 C\nRUN a", options: Options{Args: map[string]string{"B": "3\r", "D": "4"}}, want: "[A:1 B:3] @; env []"},
		"ENV wins over ARG":                   {text: "FROM scratch\nARG A\nENV A=env\nRUN a", options: Options{Args: map[string]string{"A": "arg"}}, want: "[A:env] @"},
		"a global ARG must be declared again": {text: "ARG I=scratch J=x\nFROM --platform=$BUILDPLATFORM $I\nARG J TARGETARCH\nRUN a", want: `scratch; run ["/bin/sh" "-c" "a"] [J:x TARGETARCH:amd64]`},
		"WORKDIR is relative":                 {text: "FROM base\nWORKDIR a/../b\nUSER 5\nWORKDIR /c/", want: "mkdir {/home/b app}; mkdir {/c 5}"},
		"ENTRYPOINT drops an old CMD":         {text: "FROM base\nENTRYPOINT [\"e\"]", want: `starts ["e"] []`},
		"but keeps its own stage's":           {text: "FROM base\nCMD [\"c\"]\nENTRYPOINT [\"e\"]", want: `starts ["e"] ["c"]`},
		"cache mounts":                        {text: "FROM base\nRUN --mount=type=cache,target=$MODE,sharing=locked --mount=type=cache,dst=/c,uid=5 a", want: "caches [{/home/700 app} {/c 5:0}]"},
		"a heredoc as the script":             {text: "FROM scratch\nRUN <<-E\n\ta\n\tb\n\tE", want: `["/bin/sh" "-c" "a\nb\n"]`},
		"a heredoc for the shell":             {text: "FROM scratch\nRUN cat <<E >f\na\nE", want: `"cat <<E >f\na\nE"]`},
		"a heredoc with #!":                   {text: "FROM scratch\nRUN <<E\n#!/bin/awk\nE", want: `["/dev/pipes/script"] [] @#!/bin/awk`},
		"COPY's heredocs":                     {text: "FROM scratch\nARG A=1\nCOPY <<X <<'Y' /d/\n'$A'\nX\n$A\nY", want: `[{"X" "'1'\n"} {"Y" "$A\n"}]`},
		"COPY's flags":                        {text: "FROM base\nCOPY --link --chown=a:b --chmod=$MODE ../x *.go .", want: `copy [/x /*.go] [] {"Path":"/home","IsDir":true,"Owner":"a:b","Mode":448,"Unpack":false}`},
		"ADD unpacks":                         {text: "FROM scratch\nADD a.tar b", want: `{"Path":"/b","IsDir":false,"Owner":"","Mode":null,"Unpack":true}`},
		"a stage by name":                     {text: "FROM builtin AS One\nFROM scratch\nCOPY --from=ONE a b", want: "from (builtin;"},
		"a stage by number":                   {text: "FROM builtin\nFROM scratch\nCOPY --from=0 a b", want: "from (builtin;"},
		"an image as the source":              {text: "FROM scratch\nCOPY --from=triggers a b", want: "from (triggers;"},
		"a stage as the base":                 {text: "FROM builtin AS a\nENV A=1\nWORKDIR /a\nFROM a\nWORKDIR b", want: "builtin; mkdir {/a }; mkdir {/a/b }; env [A:1]"},
		"a child leaves its base be":          {text: "FROM builtin AS a\nFROM a AS b\nENV A=1\nFROM a\nCOPY --from=b a b", want: `env [A:1] starts [] []); env []`},
		"a target":                            {text: "FROM builtin AS a\nFROM scratch\nONBUILD RUN a", options: Options{Target: "A"}, want: "builtin; env"},
		"another escape":                      {text: "# escape=`\nFROM scratch\nRUN a `\nb", want: `"a b"`},
		"what has no meaning":                 {text: "FROM scratch\nLABEL a=b\nEXPOSE 80\nVOLUME /v\nSTOPSIGNAL 9\nHEALTHCHECK --retries=1 CMD a\nMAINTAINER a", want: "scratch; env [] starts [] []"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, text := range []string{c.text, "\ufeff" + strings.NewReplacer("\n", "\r\n", "RUN", "run", "FROM", "from", "COPY", "copy").Replace(c.text+"\n")} {
				s, err := plan(text, c.options)
				if err != nil {
					t.Fatal(err)
				}
				if got := describe(s); !strings.Contains(got, c.want) {
					t.Errorf("%q\n got %s\nwant %s", text, got, c.want)
				}
			}
		})
	}
}

func TestARefusalNamesItsLineWithNoImageAtHand(t *testing.T) {
	for text, want := range map[string][2]string{
		"FROM base\n\nFETCH a":                                 {"line 3 ", "unknown instruction: FETCH"},
		"FROM base\nonbuild RUN a":                             {"line 2 ", "ONBUILD is not supported"},
		"FROM base\nRUN a \\\n b\nRUN --mount=target=/a b":     {"line 4 ", "--mount=type=bind is not supported"},
		"FROM base\nRUN --mount=type=secret,id=a b":            {"line 2 ", "--mount=type=secret is not supported"},
		"FROM base\nRUN --mount=type=cache,from=a,target=/a b": {"line 2 ", "no from"},
		"FROM base\nRUN --mount=type=cache b":                  {"line 2 ", "needs a target"},
		"FROM base\nRUN --network=none a":                      {"line 2 ", "--network"},
		"FROM base\nCOPY --exclude=a b c":                      {"line 2 ", "--exclude"},
		"FROM base\nCOPY --chmod=u+x b c":                      {"line 2 ", "octal"},
		"FROM base\nADD https://a.test/$V /":                   {"line 2 ", "URL"},
		"FROM base\nCOPY [a /":                                 {"line 2 ", "pattern"},
		"FROM base\nCOPY --from=b a a\nFROM base AS b\nFROM 0 AS c\nFROM scratch\nCOPY --from=0 a a": {"line 2 ", "not an earlier stage"},
		"FROM base\nCOPY --from=$A a a":    {"line 2 ", "no variable"},
		"FROM base\nRUN <<E\na":            {"line 2 ", "unterminated heredoc"},
		"FROM base\nRUN []":                {"line 2 ", "no command"},
		"FROM base\nRUN caf\xe9":           {"line 2 ", "UTF-8"},
		"FROM --platform=linux/arm64 base": {"line 1 ", "linux/amd64"},
		"FROM $NONE":                       {"line 1 ", "empty"},
		"FROM Not/Valid":                   {"line 1 ", "reference"},
		"ENV A=1\nFROM base":               {"line 1 ", "before the first FROM"},
		"# syntax=a.test/other\nFROM base": {"line 1 ", "syntax"},
		"FROM scratch\nENV A=a\n" + strings.Repeat("ENV A=$A$A\n", 40): {"line 19 ", "limit"},
		"FROM scratch\nENV A=${A//?/$A}":                               {"line 2 ", "no variable"},
		"FROM base\n" + strings.Repeat("RUN a\n", maxInstructions):     {"line 1001 ", "1000 instructions"},
	} {
		if _, err := Check(text, Options{}); err == nil || !strings.Contains(err.Error(), want[0]) || !strings.Contains(err.Error(), want[1]) {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

func TestCheckListsOnlyTheImagesThatTheTargetNeeds(t *testing.T) {
	pulled, err := Check("FROM unused\nFROM base AS a\nCOPY --chmod=$MODE a b\nFROM builtin\nCOPY --from=a a b\nCOPY --from=tool:1 a b\nCOPY --from=base a b", Options{})
	if want := []string{"base", "tool:1"}; err != nil || !slices.Equal(pulled, want) {
		t.Errorf("got %q, %v, want %q", pulled, err, want)
	}
}

func TestFaultsOutsideTheInstructionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"FROM triggers AS t":            "ONBUILD triggers",
		"FROM base":                     `no stage "t"`,
		"# a\rFROM base":                "CR alone",
		"ARG A":                         "no FROM",
		"\xff\xfeF\x00R\x00":            "UTF-8",
		strings.Repeat("#\n", maxBytes): "256 KiB",
	} {
		if _, err := plan(text, Options{Target: "t"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
