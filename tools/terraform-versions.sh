#!/usr/bin/env bash
# Usage: tools/terraform-versions.sh COMMAND...
#
# Runs COMMAND, which is the acceptance tests, once for each supported program
# and prints how each run ended. What is missing is fetched into bin/tools.
# TERRAFORM_VERSIONS selects other runs, as in "opentofu=1.11.5".
set -euo pipefail

read -ra runs <<<"${TERRAFORM_VERSIONS:-terraform=1.11.4 terraform=1.15.5 opentofu=1.11.5}"
hc_install_version=0.10.0

if (($# == 0)); then
	echo "Usage: $0 COMMAND..." >&2
	exit 2
fi
tools=$(cd "$(dirname "$0")/.." && pwd)/bin/tools
export CHECKPOINT_DISABLE=1

# is_version PROGRAM VERSION
is_version() { [[ $("$1" version 2>/dev/null | sed -n '1s/^[A-Za-z]* v//p') == "$2" ]]; }

# fetch PACKAGE VERSION PROGRAM TARGET
fetch() (
	echo "Installing $1 $2 as $4"
	mkdir -p "$(dirname "$4")"
	stage=$(mktemp -d "$tools/.staging.XXXXXX")
	trap 'rm -rf "$stage"' EXIT
	if command -v micromamba >/dev/null; then
		micromamba create --quiet --yes --always-copy --prefix "$stage/env" --channel conda-forge "$1=$2" >/dev/null
	elif [[ $1 == terraform ]]; then
		mkdir -p "$stage/env/bin"
		go run "github.com/hashicorp/hc-install/cmd/hc-install@v$hc_install_version" install -version "$2" -path "$stage/env/bin" terraform
	else
		echo "Put OpenTofu $2 on the PATH as tofu, or install micromamba so that it can be fetched." >&2
		exit 1
	fi
	mv "$stage/env/bin/$3" "$4"
)

# Everything is fetched first, so that a missing program does not show only after a long run.
paths=()
for run in "${runs[@]}"; do
	package=${run%=*} version=${run#*=} program=terraform
	[[ $package == terraform ]] || program=tofu
	path=$tools/$package-$version/$program
	if is_version "$program" "$version"; then
		path=$(command -v "$program")
	elif [[ ! -x $path ]]; then
		fetch "$package" "$version" "$program" "$path"
	fi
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
