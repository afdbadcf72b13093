# From the repository's root: docker build -f deploy/Dockerfile --target serve|train|train-gpu .
ARG PYTHON_IMAGE=python:3.11-slim-trixie


FROM ${PYTHON_IMAGE} AS source
# Nothing can write bytecode at run time, so it is compiled here.
ENV VIRTUAL_ENV=/opt/reviewpulse \
    UV_CONSTRAINT=constraints.txt \
    UV_COMPILE_BYTECODE=1 \
    UV_NO_CACHE=1
WORKDIR /source
COPY constraints.txt .
RUN pip install --no-cache-dir --constraint constraints.txt uv && uv venv "$VIRTUAL_ENV"
COPY . .

FROM source AS serve-packages
ARG EXTRAS=s3
# These two only fetch the local Kafka and Redis.
RUN uv pip install ".[$EXTRAS]" && uv pip uninstall py-rattler jgo

FROM source AS train-packages
RUN uv pip install ".[train,spark]"
# Java and Spark's Kafka connector, so that a scheduled run downloads nothing.
RUN REVIEWPULSE_CACHE="$VIRTUAL_ENV/cache" "$VIRTUAL_ENV/bin/reviewpulse" retrain --fetch

FROM train-packages AS train-gpu-packages
# The two builds of TensorFlow own the same files. CUDA comes as wheels, so the host needs only its driver.
RUN version=$(uv pip freeze | sed -n 's/^tensorflow-cpu==//p') \
    && uv pip uninstall tensorflow-cpu \
    && uv pip install "tensorflow[and-cuda]==$version"


FROM ${PYTHON_IMAGE} AS runtime
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp reviewpulse \
    && install -d -o reviewpulse -g reviewpulse /data/registry /data/archive
ENV PATH=/opt/reviewpulse/bin:$PATH \
    HOME=/tmp \
    REVIEWPULSE_CACHE=/opt/reviewpulse/cache
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["reviewpulse"]

FROM runtime AS train-gpu
COPY --from=train-gpu-packages /opt/reviewpulse /opt/reviewpulse
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS train
COPY --from=train-packages /opt/reviewpulse /opt/reviewpulse

FROM runtime AS serve
COPY --from=serve-packages /opt/reviewpulse /opt/reviewpulse
