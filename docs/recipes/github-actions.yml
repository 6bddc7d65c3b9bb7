# Save this as .github/workflows/image.yml, in a repository that has mkosi.conf and policy.yaml.
name: image
"on":
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
  security-events: write
env:
  GPUPOLICY_SOURCE: git+https://git.example.com/gpupolicy # any git URL, or the path of a clone
jobs:
  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: systemd/mkosi@v26
      - name: Install gpupolicy, and the tools that read a disk
        run: |
          sudo apt-get update
          sudo apt-get install -y debian-archive-keyring e2fsprogs fdisk kmod
          pipx install "$GPUPOLICY_SOURCE"
      - name: Build the image
        run: mkosi build
      - name: Audit the image
        run: gpupolicy audit -p policy.yaml --image mkosi.output/gpu-node.raw --save html,junit,sarif,markdown,cyclonedx
      - name: Show the result
        if: ${{ !cancelled() && hashFiles('reports/audit.md') }}
        run: cat reports/audit.md >>"$GITHUB_STEP_SUMMARY"
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() && hashFiles('reports/audit.sarif') }}
        with:
          sarif_file: reports/audit.sarif
      - name: Keep the reports and the bill of materials
        uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: reports
          path: reports/
      - name: Keep the image, only if it passed
        uses: actions/upload-artifact@v4
        with:
          name: image
          path: mkosi.output/gpu-node.raw
