#!/usr/bin/env bash
# Usage: tools/docs.sh [--check]
#
# Generates docs/ from templates/, examples/ and the provider's schema. With
# --check it changes nothing, and fails if docs/ is stale or an example does not
# validate.
set -euo pipefail
shopt -s nullglob

case "$#:${1:-}" in
0: | 1:--check) ;;
*)
	echo "Usage: $0 [--check]" >&2
	exit 2
	;;
esac
cd "$(dirname "$0")/.."
root=$PWD
export PATH=$root/bin/tools:$PATH CHECKPOINT_DISABLE=1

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

# prepare EXAMPLE DIR makes DIR an initialized copy of an example.
prepare() {
	cp -R "$1" "$2"
	rm -rf "$2"/.terraform*
	if ! grep -q required_providers "$2"/*.tf; then
		printf 'terraform {\n  required_providers {\n    cairn = { source = "cairn-runtime/cairn" }\n  }\n}\n' >"$2/providers.tf"
	fi
	terraform -chdir="$2" init -no-color >/dev/null
}

# tfplugindocs looks the schema up by the provider's short name.
prepare examples/provider "$work/schema"
terraform -chdir="$work/schema" providers schema -json |
	sed 's|"registry.terraform.io/cairn-runtime/cairn"|"cairn"|' >"$work/schema.json"

mkdir "$work/site"
cp -R templates examples "$work/site"
if ! "$tools/tfplugindocs" generate --provider-dir "$work/site" --provider-name cairn \
	--rendered-provider-name Cairn --providers-schema "$work/schema.json" >"$work/log" 2>&1; then
	cat "$work/log" >&2
	exit 1
fi

if (($# == 0)); then
	rm -rf docs
	cp -R "$work/site/docs" docs
	exit
fi

if ! diff -ru docs "$work/site/docs"; then
	echo "docs/ is stale: run make docs" >&2
	exit 1
fi
terraform fmt -check -diff -recursive examples
for example in examples/provider examples/quickstart examples/{resources,data-sources,ephemeral-resources}/*/; do
	rm -rf "$work/example"
	prepare "$example" "$work/example"
	if ! terraform -chdir="$work/example" validate -no-color >/dev/null; then
		echo "$example does not validate" >&2
		exit 1
	fi
done
