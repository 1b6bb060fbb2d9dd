-- From 1.1 to 1.2.  A released script never changes: add an upgrade script.

\echo Use "ALTER EXTENSION pg_fastdrop UPDATE TO '1.2'" to load this file. \quit
