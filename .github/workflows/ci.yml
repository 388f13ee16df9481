name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    env:
      UV_PYTHON: ${{ matrix.python }}
      TIKTOKEN_CACHE_DIR: ${{ github.workspace }}/.services/tiktoken
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: mamba-org/setup-micromamba@v2
      - name: Fetch the tokenizer vocabularies
        run: uv run python -c "import tiktoken; [*map(tiktoken.get_encoding, ['o200k_base', 'cl100k_base'])]"
      - run: .ci/run
