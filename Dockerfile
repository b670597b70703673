# Any image with Python 3.11 or later, venv and glibc.
ARG BASE_IMAGE=docker.io/library/python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY requirements.lock ./
RUN python3 -m venv /opt/nodetopo \
 && /opt/nodetopo/bin/pip install --no-cache-dir --require-hashes --only-binary=:all: -r requirements.lock
COPY pyproject.toml README.md ./
COPY agent/ agent/
RUN /opt/nodetopo/bin/pip install --no-cache-dir --no-deps . \
 && /opt/nodetopo/bin/pip check \
 && /opt/nodetopo/bin/pip uninstall --yes pip

FROM ${BASE_IMAGE}
COPY --from=build /opt/nodetopo /opt/nodetopo
# Official Python images ship no bytecode, and a read-only root would compile the library at every start.
RUN python3 -m compileall -q -x '/(test|tests|lib2to3|site-packages)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
# glibc would give each thread an arena of its own, and none shrinks.
ENV PATH=/opt/nodetopo/bin:$PATH MALLOC_ARENA_MAX=2
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["nodetopo"]
CMD ["--help"]
