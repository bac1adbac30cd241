#!/usr/bin/env bash
# Usage: test-race.sh GO-TEST-COMMAND...
#
# Runs tests of every package under the race detector: all of them, except in the
# packages listed below. With $RUN or $PKG set, it runs just what they name.
set -euo pipefail

# VMs are slow, so these packages run only the tests named. Together they have
# hostd build, capture, fork, adopt, recover, expire and relay, many at once.
declare -A chosen=(
	[examples]='TestNightlyDriftFailsOnDoubtAndOnDamage'
	[internal/cli]='TestExec TestPorts TestProgressRedrawsOneLineOnATerminal'
	[internal/daemon]='TestSessionsRecoverFromTheLossOfThePagerOrTheHost'
	[internal/drill]='TestCtrlCLeavesNothing'
	[internal/gateway/continuation]='TestOfEightSharedForksOneActs TestRollbackDuringASendKeepsItsResult TestSuspensionWhileWaitingEndsInAReplay'
	[internal/lifecycle]='TestIdleSessionHoldsNoProcessAndManyCommandsWakeItOnce TestExpiryFollowsOnDestroyAndFreesWhatTheSessionUsed TestRecordAndVMAgreeAfterAWriteTimesOut'
	[internal/lifecycle/buildsuite]='TestBuildReadsUnderItsPolicyAndCannotAct'
	[internal/lifecycle/troublesuite]='TestTroubleClearsAndAHungSessionCanBeRecovered'
	[internal/provider]='TestScalingForksDownDeletesOnlyTheSurplus'
	[internal/server]='TestQuotaHoldsUnderConcurrentCreates TestRepeatedCreateMakesOneObject'
	[internal/upgrade]='TestOnlyWhatStopsOldCallersIsABreak'
	[internal/vmm/suite]='TestSessionsOutliveTheirHost TestRestoresTakeSpareVMs'
	[tools/demo]='TestEachClaimFailsOnContraryEvidence'
)

# A test checks the reports of its own hostd. These are from all else, such as
# the provider, whose exit code Terraform ignores.
reports=$(mktemp -d -t cairn-races.XXXXXX)
trap 'rm -rf "$reports"' EXIT
export GORACE="atexit_sleep_ms=0 log_path=$reports/race"

failed=0
if [[ -n ${RUN:-}${PKG:-} ]]; then
	read -ra packages <<<"${PKG:-./...}"
	"$@" -run "${RUN:-}" "${packages[@]}" || failed=1
else
	whole=() narrowed=() names=()
	for dir in $(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | sed "s|^$(go list -m)|.|"); do
		read -ra tests <<<"${chosen[${dir#./}]:-}"
		if ((${#tests[@]})); then narrowed+=("$dir"); else whole+=("$dir"); fi
		for name in "${tests[@]}"; do
			grep -qs "^func $name(" "$dir"/*_test.go || { echo "$0 names $name, which $dir does not have" >&2 && failed=1; }
			names+=("$name")
		done
	done
	"$@" "${whole[@]}" || failed=1
	"$@" -run "^($(IFS='|' && echo "${names[*]}"))\$" "${narrowed[@]}" || failed=1
fi

for report in "$reports"/race.*; do
	[[ -e $report ]] || continue
	tools/setup/as-root cat "$report"
	failed=1
done
exit "$failed"
