# Pushing a tag such as v0.1.0 makes a draft release. The Terraform Registry wants
# the provider's checksums signed, so the repository needs the secrets
# GPG_PRIVATE_KEY (ASCII-armored) and GPG_PASSPHRASE.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Check the tag against the GNUmakefile's version
        run: grep -Fx "VERSION := ${GITHUB_REF_NAME#v}" GNUmakefile
      - run: make dist
      - name: Sign the checksums
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          gpg --batch --import <<<"$GPG_PRIVATE_KEY"
          for sums in dist/release/*_SHA256SUMS; do
            gpg --batch --pinentry-mode loopback --passphrase-fd 0 --output "$sums.sig" --detach-sign "$sums" <<<"$GPG_PASSPHRASE"
          done
      - name: Make a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/release/*
