#!/usr/bin/env bash
# Usage: tools/docs.sh [--check]
#
# Generates docs/ from templates/, examples/ and the provider's schema. With
# --check it changes nothing, and fails if docs/ is stale or an example is not
# formatted or does not validate.
#
# docs/guides is written by hand, where the Registry reads it. tfplugindocs would
# delete that directory, so it runs in a copy of the tree.
set -euo pipefail

case "$#:${1:-}" in
0: | 1:--check) ;;
*)
	echo "Usage: $0 [--check]" >&2
	exit 2
	;;
esac
cd "$(dirname "$0")/.."
root=$PWD
export CHECKPOINT_DISABLE=1

# Always the same one: an older Terraform leaves actions, lists and identities out of the schema.
program=$(tools/setup/find-terraform)
terraform() { "$program" "$@"; }

# Installed by version, so that its dependencies stay out of go.mod.
version=v0.25.0
tools=$root/bin/tools/tfplugindocs-$version
if [[ ! -x $tools/tfplugindocs ]]; then
	echo "Building tfplugindocs $version in $tools"
	GOBIN=$tools go install "github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@$version"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

plugins=$work/mirror/registry.terraform.io/cairn-runtime/cairn/0.0.1/$(go env GOOS)_$(go env GOARCH)
go build -buildvcs=false -o "$plugins/terraform-provider-cairn" .
export TF_CLI_CONFIG_FILE=$work/terraform.rc
printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$work/mirror" >"$TF_CLI_CONFIG_FILE"

# Examples are initialized in one copy of the whole tree, since some use others as modules.
cp -R examples "$work/examples"
find "$work/examples" -name '.terraform*' -prune -exec rm -rf {} +

# prepare DIR initializes an example in that copy.
prepare() {
	if ! grep -qs required_providers "$work/$1"/*.tf; then
		printf 'terraform {\n  required_providers {\n    cairn = { source = "cairn-runtime/cairn" }\n  }\n}\n' >"$work/$1/example_providers.tf"
	fi
	terraform -chdir="$work/$1" init -backend=false -no-color >/dev/null
}

# tfplugindocs looks the schema up by the provider's short name.
prepare examples/provider
terraform -chdir="$work/examples/provider" providers schema -json |
	sed 's|"registry.terraform.io/cairn-runtime/cairn"|"cairn"|' >"$work/schema.json"

mkdir "$work/site"
cp -R templates examples "$work/site"
if ! "$tools/tfplugindocs" generate --provider-dir "$work/site" --provider-name cairn \
	--rendered-provider-name Cairn --providers-schema "$work/schema.json" >"$work/log" 2>&1; then
	cat "$work/log" >&2
	exit 1
fi

if (($# == 0)); then
	find docs -mindepth 1 -maxdepth 1 ! -name guides -exec rm -rf {} +
	cp -R "$work/site/docs/." docs
	exit
fi

status=0
fail() {
	echo "$1" >&2
	status=1
}
cp -R docs/guides "$work/site/docs"
diff -ru docs "$work/site/docs" || fail "docs/ is stale: run make docs"
terraform fmt -check -diff -recursive examples || fail "Run: terraform fmt -recursive examples"
while read -r example; do
	{ prepare "$example" && terraform -chdir="$work/$example" validate -query -no-color >/dev/null; } || fail "$example does not validate"
done < <(cd "$work" && find examples \( -name '*.tf' -o -name '*.tfquery.hcl' \) -exec dirname {} \; | sort -u)
exit "$status"
