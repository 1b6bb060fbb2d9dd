# The official PostgreSQL image, with pg_fastdrop installed and preloaded.
#
#   docker build --build-arg POSTGRES_TAG=18 --tag postgres-fastdrop:18 .
#
# POSTGRES_TAG is any of that image's Debian-based tags, such as 17 or 16-bookworm.
# docs/test-suites.md shows how to run it for a test suite.

ARG POSTGRES_TAG=18

FROM postgres:${POSTGRES_TAG} AS build
COPY . /source
RUN PG_CONFIG="/usr/lib/postgresql/$PG_MAJOR/bin/pg_config" /source/scripts/image-files /files

FROM postgres:${POSTGRES_TAG}
COPY --from=build /files/ /
