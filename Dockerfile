# BASE is a Debian or Ubuntu that has Python 3.11 or later with venv.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
COPY pyproject.toml README.md LICENSE /source/
COPY models /source/models
COPY streamer /source/streamer
COPY ops/image/entrypoint.sh ops/image/cpu.sh /opt/streamer/
COPY ops/image/*.py /source/
ENV PATH=/opt/streamer/bin:$PATH NUMBA_CACHE_DIR=/opt/streamer/kernels
# numba trusts its cache only while a source's time is unchanged, and image layers keep whole seconds.
RUN python3 -m venv /opt/streamer \
 && /opt/streamer/bin/pip install --no-cache-dir --no-compile /source \
 && find /opt/streamer -name '*.py' -exec touch --date=2020-01-01 {} + \
 && . /opt/streamer/cpu.sh && /opt/streamer/bin/python -B -P /source/compile_kernels.py
# Set it to yes for an image that also has train, evaluate, explain and embed.
ARG TRAINING=no
# The last steps show that what is left works, and leave bytecode for the modules that serving loads and no others.
RUN if [ "$TRAINING" != yes ]; then python -B -P /source/keep_serving.py; fi \
 && python -B -m pip uninstall --yes pip setuptools \
 && cd /opt/streamer/lib/python3*/site-packages \
 && strip --strip-unneeded llvmlite/binding/*.so uvloop/*.so \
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
