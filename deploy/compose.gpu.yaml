# docker compose -f compose.yaml -f compose.gpu.yaml run --rm retrain
services:
  retrain:
    image: reviewpulse-train-gpu
    build: {target: train-gpu}
    gpus: all
