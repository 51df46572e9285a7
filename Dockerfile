# BASE needs Python 3.11 or later with venv.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
COPY pyproject.toml README.md LICENSE /source/
COPY models /source/models
COPY streamer /source/streamer
COPY ops/image/entrypoint.sh ops/image/cpu.sh /opt/streamer/
COPY ops/image/compile_kernels.py /source/
ENV PATH=/opt/streamer/bin:$PATH NUMBA_CACHE_DIR=/opt/streamer/kernels
# numba trusts its cache only while a source's time is unchanged, and image layers keep whole seconds.
RUN python3 -m venv /opt/streamer \
 && /opt/streamer/bin/pip install --no-cache-dir --no-compile /source \
 && find /opt/streamer -name '*.py' -exec touch --date=2020-01-01 {} + \
 && . /opt/streamer/cpu.sh && /opt/streamer/bin/python -B -P /source/compile_kernels.py
# What only train, evaluate, explain and embed use. Set it to nothing for an image that has them.
ARG LEFT_OUT="scikit-learn joblib tqdm narwhals networkx jinja2 markupsafe matplotlib contourpy fonttools kiwisolver pillow"
# The last steps show that what is left works, and leave bytecode for the modules that serving loads and no others.
RUN pip uninstall --yes pip setuptools $LEFT_OUT \
 && cd /opt/streamer/lib/python3*/site-packages \
 && find . -type d \( -name tests -o -name '*-stubs' \) -prune -exec rm -r {} + \
 && find rdkit/Contrib -mindepth 1 -maxdepth 1 ! -name FreeWilson -exec rm -r {} + \
 && python -m compileall -q streamer \
 && . /opt/streamer/cpu.sh && echo '{"smiles": "CCO"}' | streamer classify --model /source/models/demo.model - \
 && python -P -c 'import uvloop, streamer.service.daemon, streamer.spectral.harmonic' \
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
