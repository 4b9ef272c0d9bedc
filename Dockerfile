# docker build --build-arg REWIRE_COMMIT="$(git rev-parse HEAD)" --tag rewire:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
ARG REWIRE_COMMIT
# The bundled plugins are in the repository, so no WebAssembly target is needed.
RUN cargo build --release --locked --package kube-rewire

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/rewire /usr/local/bin/rewire
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/rewire"]
