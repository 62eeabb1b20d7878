# From the repository's root:
#   docker build -f deploy/Dockerfile --target cpu -t phenostream:0.2.0 .
#   docker build -f deploy/Dockerfile --target gpu -t phenostream:0.2.0-gpu .
FROM python:3.11-slim-bookworm AS build-cpu
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
COPY services services
RUN python -m venv /opt/phenostream \
    && /opt/phenostream/bin/pip install --no-cache-dir --constraint constraints.txt ".[services,formats]"

# torch's wheels bring CUDA's libraries, so the node needs only the driver.
FROM build-cpu AS build-gpu
RUN /opt/phenostream/bin/pip install --no-cache-dir --constraint constraints.txt ".[train]"

FROM python:3.11-slim-bookworm AS runtime
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp phenostream
ENV PATH=/opt/phenostream/bin:$PATH PHENOSTREAM_HOME=/tmp/phenostream PHENOSTREAM_HOST=0.0.0.0
USER 10001:10001
EXPOSE 50051 8080
CMD ["phenostream-serve", "--help"]

FROM runtime AS gpu
COPY --from=build-gpu /opt/phenostream /opt/phenostream
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build-cpu /opt/phenostream /opt/phenostream
