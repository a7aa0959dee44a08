# From the repository's root: scripts/wheel.sh && docker build -f deploy/Dockerfile -t autotuned .
#
# Answers are filed under the image's cuDNN and cuBLAS versions. Choose a base that has your
# framework's, or mount its libraries and name them with --libraries.
ARG CUDA=13.0.0
FROM nvidia/cuda:${CUDA}-cudnn-runtime-ubuntu24.04
RUN --mount=source=dist,target=/dist apt-get update \
 && apt-get install -y --no-install-recommends python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m venv /opt/autotuned \
 && /opt/autotuned/bin/pip install --no-cache-dir /dist/autotuned-*.whl \
 && ln -s /opt/autotuned/bin/autotuned /opt/autotuned/bin/autotunectl /usr/bin \
 && install -d -o 65532 -g 65532 /var/lib/autotuned
COPY deploy/container.conf /etc/autotuned/autotuned.conf
USER 65532:65532
VOLUME /var/lib/autotuned
EXPOSE 7717
ENTRYPOINT ["autotuned", "--config", "/etc/autotuned/autotuned.conf"]
