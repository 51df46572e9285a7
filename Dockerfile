# BASE needs Python 3.11 or later with venv.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
COPY pyproject.toml README.md LICENSE /source/
COPY models /source/models
COPY streamer /source/streamer
# numba trusts its cache only while a source's time is unchanged, and image layers keep whole seconds.
RUN python3 -m venv /opt/streamer \
 && /opt/streamer/bin/pip install --no-cache-dir --no-compile /source \
 && /opt/streamer/bin/pip uninstall --yes pip setuptools \
 && find /opt/streamer -type d -name tests -prune -exec rm -r {} + \
 && find /opt/streamer -name '*.py' -exec touch --date=2020-01-01 {} + \
 && /opt/streamer/bin/python -m compileall -q /opt/streamer/lib
COPY ops/image/entrypoint.sh ops/image/cpu.sh /opt/streamer/
COPY ops/image/compile_kernels.py /source/
ENV PATH=/opt/streamer/bin:$PATH
RUN . /opt/streamer/cpu.sh && NUMBA_CACHE_DIR=/opt/streamer/kernels python -P /source/compile_kernels.py \
 && chmod -R a+rX /opt/streamer

FROM ${BASE}
COPY --from=build /opt/streamer /opt/streamer
COPY models/demo.model /models/demo.model
# Inside a container, loopback is out of reach of probes and Prometheus. Publish the port only where you want it.
ENV PATH=/opt/streamer/bin:$PATH STREAMER_HTTP=0.0.0.0:9464
USER 65532:65532
EXPOSE 9464
ENTRYPOINT ["/opt/streamer/entrypoint.sh"]
CMD ["serve"]
