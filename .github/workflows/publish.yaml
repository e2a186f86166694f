# Publishes the image, the chart, the kubectl plugin and the executables for a tag such as v0.1.0.
# It needs these repository settings:
#   variables  IMAGE_REPOSITORY (HOST/PATH/confighash), CHART_REPOSITORY (HOST/PATH, on that host)
#   secrets    REGISTRY_USERNAME, REGISTRY_PASSWORD
name: Publish

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}
      CHARTS: ${{ vars.CHART_REPOSITORY }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the settings and the tag
        run: |
          : "${IMAGE:?set the repository variable IMAGE_REPOSITORY}"
          : "${CHARTS:?set the repository variable CHART_REPOSITORY}"
          version=$(jq -r .version package.json)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json says $version." >&2
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" --username "$USERNAME" --password-stdin <<< "$PASSWORD"
          helm registry login "${CHARTS%%/*}" --username "$USERNAME" --password-stdin <<< "$PASSWORD"
      - name: Push the image
        run: docker buildx build --push --platform linux/amd64,linux/arm64 --sbom=true --tag "$IMAGE:$VERSION" .
      - name: Push the chart, pointing at that image
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/confighash/values.yaml
          helm package charts/confighash
          helm push "confighash-$VERSION.tgz" "oci://$CHARTS"

  plugin:
    needs: publish
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Pack it for krew
        run: |
          npm ci
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          npx tsx dev/krew.ts release "$home" "$home/releases/download/$GITHUB_REF_NAME"
      - name: Attach the archive and its manifest to a release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*

  # An executable is a copy of the Node that builds it, so each architecture has a runner of its own.
  executable:
    needs: plugin
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Build it, and try it without Node
        run: |
          npm ci
          npm run executable
          env PATH=/nonexistent release/confighash-linux-*64 --version
      - name: Attach it to the release, with its checksum and licences
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release upload "$GITHUB_REF_NAME" release/*
