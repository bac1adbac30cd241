#!/usr/bin/env bash
# Usage: tools/terraform-versions.sh COMMAND...
#
# Runs COMMAND, which is the acceptance tests, once for each supported program
# and prints how each run ended. What is missing is fetched into bin/tools.
# TERRAFORM_VERSIONS selects other runs, as in "opentofu=1.11.5".
set -euo pipefail

read -ra runs <<<"${TERRAFORM_VERSIONS:-terraform=1.11.4 terraform=1.15.5 opentofu=1.11.5}"

if (($# == 0)); then
	echo "Usage: $0 COMMAND..." >&2
	exit 2
fi
export CHECKPOINT_DISABLE=1

# Everything is fetched first, so that a missing program does not show only after a long run.
paths=()
for run in "${runs[@]}"; do
	path=$("$(dirname "$0")/setup/find-terraform" "$run")
	paths+=("$path")
done

status=0 results=()
for i in "${!runs[@]}"; do
	echo "== ${runs[i]}"
	# The test framework's defaults make an address that OpenTofu refuses.
	host=registry.terraform.io
	[[ ${runs[i]} == terraform=* ]] || host=registry.opentofu.org
	SECONDS=0 result=passed
	TF_ACC_TERRAFORM_PATH=${paths[i]} TF_ACC_PROVIDER_HOST=$host TF_ACC_PROVIDER_NAMESPACE=hashicorp "$@" || result=FAILED status=1
	results+=("${runs[i]/=/ }: $result in $SECONDS s")
done
printf '%s\n' "${results[@]}"
exit "$status"
