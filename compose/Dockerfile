FROM node:22.22.0-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN node scripts/build.js --no-install && npm prune --omit=dev --ignore-scripts

FROM node:22.22.0-bookworm-slim
ENV NODE_ENV=production
COPY --from=build /app/package.json /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
COPY --from=build /app/schemas /app/schemas
COPY --from=build /app/sut-example /app/sut-example
RUN install -d -o node -g node /data
USER node
WORKDIR /app
ENTRYPOINT ["node", "dist/cli/main.js"]
