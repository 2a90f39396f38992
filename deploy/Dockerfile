# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.12-slim

# For local scoring models, pass --build-arg EXTRAS=server,parquet,models
ARG EXTRAS=server,parquet
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[$EXTRAS]" \
    && useradd --create-home calibrater \
    && install -d -o calibrater /data

USER calibrater
ENV CALIBRATER_HOME=/data CALIBRATER_LOG_LEVEL=info
EXPOSE 8000
CMD ["calibrater", "serve", "--host", "0.0.0.0", "--no-worker", "--processes", "4"]
