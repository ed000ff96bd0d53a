# Measures the default branch every night, and deploys the site.
name: Paceline nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: paceline-nightly

jobs:
  measure:
    name: Measure and publish
    runs-on: ubuntu-latest
    permissions:
      contents: write # pushes the results to gh-pages
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
@INSTALL@
      - name: Measure, confirm and publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          code=0
          paceline nightly || code=$?
          if [ "$code" = 4 ]; then echo "::warning::Paceline has no clean verdict"; else exit "$code"; fi

  deploy:
    name: Deploy the site
    needs: measure
    # A regression fails the job above, and is what the site is there to show.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read # reads gh-pages
      pages: write # deploys it
      id-token: write # proves to Pages where it came from
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: gh-pages
          persist-credentials: false
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: .
      - id: deployment
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
