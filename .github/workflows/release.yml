name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - name: Check that the tag is the package's version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - name: Install the Windows compiler
        run: |
          # The release reads licence texts from /usr/share/doc, which an image may exclude.
          sudo rm -f /etc/dpkg/dpkg.cfg.d/excludes
          sudo apt-get update
          sudo apt-get install -y --no-install-recommends gcc-mingw-w64-x86-64-win32 xz-utils zip
      - run: npm run release
      - name: Run the Linux binary from its archive
        run: |
          tar -xJf dist/release/*.tar.xz -C "$RUNNER_TEMP" --strip-components=1
          "$RUNNER_TEMP/pagewalk" --version
      - run: gh release create "$GITHUB_REF_NAME" dist/release/* --draft --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
