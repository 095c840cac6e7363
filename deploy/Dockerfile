# For machines on which deploy/image cannot run, such as a Mac.
# From the repository's root:  docker build --file deploy/Dockerfile --tag vitals:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin vitals && \
    cargo build --profile agent --locked --bin vitals-agent && \
    cp target/release/vitals target/agent/vitals-agent /

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /vitals /vitals-agent /usr/local/bin/
# A number, since the kubelet cannot tell that a name is not root.
USER 65532:65532
EXPOSE 7443 7480
ENTRYPOINT ["/usr/local/bin/vitals"]
