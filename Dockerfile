ARG BUILD_IMAGE=node:24-bookworm-slim
ARG RUNTIME_IMAGE=node:24-bookworm-slim

# The bundle is plain JavaScript, so one build serves every architecture.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.types.json ./
COPY dev dev
COPY src src
RUN npm run build && rm -r dist/types dist/index.js

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="confighash" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY package.json LICENSE /app/
COPY --from=build /src/dist /app/dist
ENV NODE_ENV=production
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/confighash.js"]
CMD ["--help"]
