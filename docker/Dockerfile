# From the root of the checkout: docker build -f docker/Dockerfile -t factord .

# Any image of Debian 12.
ARG BASE_IMAGE=docker.io/library/debian:12-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
# The compilers are a layer of their own, which a change to the code leaves alone.
COPY scripts/install.sh scripts/
COPY run .
RUN ./run prepare
COPY . .
RUN ./run package

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title=factord \
      org.opencontainers.image.description="Trains and serves sparse recommendation models"
COPY --from=build /source/build/factord_*.deb /tmp/factord.deb
# Debian keeps only the latest fix of a package, so a pinned version would soon be gone.
# hadolint ignore=DL3008
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin factord \
 && apt-get update \
 && apt-get install -y --no-install-recommends /tmp/factord.deb ca-certificates curl \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb /tmp/factord.deb \
 && install -d -m 700 -o factord -g factord /data

USER 10001:10001
ENV FACTORD_DATA=/data FACTORD_LISTEN=[::]:7070 FACTORD_HTTP=[::]:7071
VOLUME /data
EXPOSE 7070 7071
HEALTHCHECK --interval=10s --start-period=10m \
  CMD ["sh", "-c", "curl -fsS --noproxy '*' http://127.0.0.1:${FACTORD_HTTP##*:}/readyz"]
ENTRYPOINT ["factord"]
CMD ["serve"]
