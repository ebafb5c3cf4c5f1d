# From the top of the repository: docker build -f deploy/kuberay/Dockerfile -t onlearn-ray .

FROM python:3.11-slim
COPY pyproject.toml README.md /source/
COPY onlearn /source/onlearn
COPY plugins/onlearn_plugins /source/plugins/onlearn_plugins
# Not in a virtual environment: KubeRay may start Ray from a login shell, which resets PATH.
RUN pip install --no-cache-dir '/source[cluster]' 'ray==2.61.*' \
    && groupadd --gid 10001 onlearn \
    && useradd --uid 10001 --gid 10001 --create-home onlearn
# Without this file Ray's head asks the metadata addresses of three clouds, even with its reports off.
RUN echo '{}' > /home/onlearn/ray_bootstrap_config.yaml
ENV HOME=/home/onlearn \
    NUMBA_CACHE_DIR=/home/onlearn/kernels \
    RAY_USAGE_STATS_ENABLED=0
USER 10001:10001
