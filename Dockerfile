# Any base with Python 3.11 or later, its venv module and `sleep`, which the chart's preStop hook runs.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS build
# For a package mirror. These do not reach the final image.
ARG PIP_INDEX_URL
ARG PIP_CERT
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
# The whole tree at once, because src/snugpack links to core, certs, webhook and manifests.
COPY . .
# pip and setuptools live in an environment of their own, which is left behind.
# pip compiles the bytecode now, since a read-only root cannot cache it later.
RUN python3 -m venv /opt/tools \
 && /opt/tools/bin/pip install --constraint constraints.txt --upgrade setuptools \
 && /opt/tools/bin/pip wheel --no-deps --no-build-isolation --wheel-dir /wheels . \
 && python3 -m venv --without-pip /opt/snugpack \
 && /opt/tools/bin/pip --python /opt/snugpack/bin/python install \
      --constraint constraints.txt --only-binary :all: /wheels/snugpack-*.whl \
 && rm -r /opt/snugpack/lib/python3*/site-packages/numpy/*/tests

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="snugpack" \
      org.opencontainers.image.description="Bin packing, node pools and zone routing for Kubernetes" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/snugpack /opt/snugpack
# The user has no entry in /etc/passwd, and without HOME kubernetes-asyncio fails on import.
ENV HOME=/nonexistent PATH=/opt/snugpack/bin:/usr/local/bin:/usr/bin:/bin PYTHONDONTWRITEBYTECODE=1
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["snugpack"]
CMD ["--help"]
