# Posts a comparison on its pull request, a fork's too. Only the default branch's code runs here.
name: Paceline comment

on: # zizmor: ignore[dangerous-triggers] the artifact is read as data, outside the checkout
  workflow_run:
    workflows: [Paceline compare]
    types: [completed]

permissions: {}

concurrency:
  group: paceline-comment-${{ github.event.workflow_run.head_sha }}

jobs:
  comment:
    name: Comment
    if: ${{ github.event.workflow_run.event == 'pull_request' && contains(fromJSON('["success", "failure"]'), github.event.workflow_run.conclusion) }}
    runs-on: ubuntu-latest
    permissions:
      actions: read # downloads the comparison
      contents: read # reads the config
      pull-requests: write # comments
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: |
            .github/workflows/paceline-*.yml
            **/pyproject.toml
            **/requirements*.txt
      - name: Install Paceline
        run: |
          command -v paceline || pip install .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: paceline-comparison
          path: ${{ runner.temp }}/comparison
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: paceline comment --results "$RUNNER_TEMP/comparison"
