# The same image as `make image`, for those who have a container engine:
#   podman build -t pgbpf .        or        docker build -f Containerfile -t pgbpf .
FROM docker.io/library/debian:12-slim AS build
COPY tools/bootstrap /src/tools/
RUN /src/tools/bootstrap --install-only run
COPY . /src
RUN make -C /src -j"$(nproc)" BUILD=/build && /src/tools/package/image-root /build/pgbpf /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/pgbpf"]
CMD ["agent", "--listen", "9742"]
