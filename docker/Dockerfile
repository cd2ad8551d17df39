# hbferry alone. From the top folder: docker build -f docker/Dockerfile -t hbferry .
FROM debian:12-slim AS build
WORKDIR /src
COPY tests/install-packages tests/
RUN tests/install-packages build
COPY . .
RUN make -j"$(nproc)" deb

FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/packages \
    apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates /packages/hbferry_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --create-home hbferry
USER 10001
WORKDIR /home/hbferry
ENTRYPOINT ["hbferry"]
CMD ["--help"]
