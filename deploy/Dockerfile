# From the top of the repository: docker build -f deploy/Dockerfile -t onlearn .

FROM python:3.11-slim AS build
COPY pyproject.toml README.md /source/
COPY onlearn /source/onlearn
COPY plugins/onlearn_plugins /source/plugins/onlearn_plugins
RUN python -m venv /opt/onlearn && /opt/onlearn/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN groupadd --gid 10001 onlearn \
    && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /var/lib/onlearn onlearn \
    && install -d -o onlearn -g onlearn -m 0700 /var/lib/onlearn /run/onlearn
COPY --from=build /opt/onlearn /opt/onlearn
ENV PATH=/opt/onlearn/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/onlearn/kernels \
    ONLEARN_DATA=/var/lib/onlearn/data \
    ONLEARN_LISTEN=ipc:///run/onlearn/daemon.sock \
    ONLEARN_ENDPOINT=ipc:///run/onlearn/daemon.sock
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/onlearn
HEALTHCHECK --timeout=10s --start-period=60s CMD onlearn ping || exit 1
ENTRYPOINT ["onlearn"]
CMD ["serve"]
