name: Test, build and publish the book

on:
  push:
    branches: [main, master]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: book-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    env:
      PIP_NO_CACHE_DIR: "1"
      # If this variable of the repository names an index of CPU wheels, pip prefers that torch.
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
    steps:
      # A runner guarantees only 14 GB. Linux's default torch brings CUDA, and is installed twice.
      - name: Free disk space
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /opt/hostedtoolcache/CodeQL
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # the tests read earlier releases from the history
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Lint and test, unless this is the student edition
        if: hashFiles('.ci/run') != ''
        run: bash .ci/run
      # Strict, so that a stand-in is never published.
      - run: python run.py book --strict
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  publish:
    if: github.ref_name == github.event.repository.default_branch && github.event_name != 'pull_request'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
