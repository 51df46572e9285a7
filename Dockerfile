# BASE needs Python 3.11 or later with venv.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
# What only train, evaluate, explain and embed use. Set it to nothing for an image that has them.
ARG LEFT_OUT="scikit-learn joblib tqdm narwhals networkx jinja2 markupsafe matplotlib contourpy fonttools kiwisolver pillow"
COPY pyproject.toml README.md LICENSE /source/
COPY models /source/models
COPY streamer /source/streamer
# numba trusts its cache only while a source's time is unchanged, and image layers keep whole seconds.
RUN python3 -m venv /opt/streamer \
 && /opt/streamer/bin/pip install --no-cache-dir --no-compile /source \
 && /opt/streamer/bin/pip uninstall --yes pip setuptools $LEFT_OUT \
 && cd /opt/streamer/lib/python3*/site-packages \
 && find . -type d \( -name tests -o -name '*-stubs' \) -prune -exec rm -r {} + \
 && find rdkit/Contrib -mindepth 1 -maxdepth 1 ! -name FreeWilson -exec rm -r {} + \
 && find . -type f \( -name '*.pyi' -o -name '*.pyx' -o -name '*.c' -o -name '*.h' -o -name '*.a' \) -delete \
 && find . -name '*.py' -exec touch --date=2020-01-01 {} + \
 && /opt/streamer/bin/python -m compileall -q streamer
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
