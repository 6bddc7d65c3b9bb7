# The image that `gpupolicy kubernetes manifest` and `--transport kubernetes` run.
#
#   podman build --tag gpupolicy .
#
# BASE may be any image that has sh, sleep, and Python 3.10 or later with its venv module.
ARG BASE=python:3.12-slim

FROM ${BASE} AS build
# For a site's own package index. These do not reach the final image.
ARG PIP_INDEX_URL
ARG PIP_CERT
RUN python3 -m venv /opt/gpupolicy
COPY requirements/runtime.txt /source/requirements/
# pip also compiles the modules, which Python could not do later on a read-only root.
RUN /opt/gpupolicy/bin/pip install --no-cache-dir --requirement /source/requirements/runtime.txt
COPY . /source
RUN /opt/gpupolicy/bin/pip install --no-cache-dir --no-deps /source

FROM ${BASE}
# Some bases come without the compiled standard library, so a check would compile it at every start.
RUN python3 -m compileall -qq -x '/(tests?|site-packages|lib2to3)/' \
    "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/gpupolicy /opt/gpupolicy
ENV PATH=/opt/gpupolicy/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["gpupolicy"]
