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
	[internal/e2e/commands]='TestExec TestPorts'
	[internal/e2e/hosts]='TestSessionsRecoverFromTheLossOfThePagerOrTheHost'
	[internal/e2e/drills]='TestCtrlCLeavesNothing'
	[internal/e2e/e2b]='TestEachTokenOpensOnlyItsOwn'
	[internal/e2e/continuation]='TestOfEightSharedForksOneActs TestRollbackDuringASendKeepsItsResult TestSuspensionWhileWaitingEndsInAReplay'
	[internal/e2e/sessions]='TestIdleSessionHoldsNoProcessAndManyCommandsWakeItOnce TestExpiryFollowsOnDestroyAndFreesWhatTheSessionUsed TestRecordAndVMAgreeAfterAWriteTimesOut'
	[internal/e2e/builds]='TestBuildReadsUnderItsPolicyAndCannotAct'
	[internal/e2e/troubles]='TestTroubleClearsAndAHungSessionCanBeRecovered'
	[internal/e2e/terraform]='TestScalingForksDownDeletesOnlyTheSurplus'
	[internal/e2e/routes]='TestQuotaHoldsUnderConcurrentCreates TestRepeatedCreateMakesOneObject'
	[internal/e2e/upgrade]='TestOnlyWhatStopsOldCallersIsABreak'
	[internal/e2e/vms]='TestSessionsOutliveTheirHost TestRestoresTakeSpareVMs'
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
